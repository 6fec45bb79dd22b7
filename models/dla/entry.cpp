// DLA's entry in the catalogue: its settings, and how a file tells its form.
#include <kinet/models/config.h>
#include <kinet/models/dla/dla.h>
#include <kinet/models/entry.h>

#include <algorithm>
#include <set>

namespace kinet {
namespace {

bool is_list_of(const std::string& list, const std::set<std::string>& known) {
  const std::vector<std::string> words = split(list, ',');
  return std::all_of(words.begin(), words.end(), [&](const std::string& word) { return known.contains(word); });
}

bool are_heads(const std::string& list) {
  std::set<std::string> known;
  for (const auto& head : tracking_heads) known.insert(head.first);
  return is_list_of(list, known) && (list + ",").starts_with("hm,reg,wh,");
}

std::vector<SettingRule> rules() {
  return {{.name = "head-width", .scope = SettingScope::architecture, .default_value = "256", .high = 4096},
          {.name = "heads",
           .scope = SettingScope::architecture,
           .default_value = "hm,reg,wh,tracking",
           .form = "hm,reg,wh followed by any of tracking, ltrb and ltrb_amodal",
           .accepts = are_heads,
           .help = "The output heads: hm,reg,wh followed by any of tracking, ltrb and ltrb_amodal",
           .value_name = "LIST",
           .shown = true},
          {.name = "stems",
           .scope = SettingScope::architecture,
           .default_value = "pre_img,pre_hm",
           .words = {"pre_img,pre_hm", "pre_img", "pre_hm", "none"},
           .help = "The inputs besides the frame: the previous frame (pre_img), its heatmap (pre_hm), both, or none",
           .value_name = "LIST",
           .shown = true}};
}

DlaConfig dla_config(const ModelSettings& settings) {
  const std::string& stems = setting_word(settings, "stems");
  return {.classes = setting_number<int>(settings, "classes"),
          .head_width = setting_number<int>(settings, "head-width"),
          .heads = split(setting_word(settings, "heads"), ','),
          .reads_previous_frame = stems.starts_with("pre_img"),
          .reads_previous_heatmap = stems.ends_with("pre_hm")};
}

// The authors' files store no size or names, but their heads tell which data set they are for.
ModelSettings published_settings(int64_t classes, bool amodal) {
  if (classes == 3) return {{"input-size", "1280x384"}, {"class-names", "Pedestrian,Car,Cyclist"}};
  if (classes == 1 && amodal) return {{"input-size", "960x544"}, {"class-names", "person"}};
  return classes == 10 ? ModelSettings{{"input-size", "800x448"}} : ModelSettings();
}

Adapted adapt(const NamedTensors& state) {
  Adapted adapted;
  const bool classifier = state.contains("base_layer.0.weight");
  std::set<std::string> left_out;
  for (const auto& [key, tensor] : state) {
    const std::string name = classifier ? "base." + key : key;
    const std::string part = name.substr(0, name.find('.'));
    const bool known =
        std::any_of(tracking_heads.begin(), tracking_heads.end(), [&](const auto& head) { return part == head.first; });
    const bool other_head = !known && state.contains(part + ".0.weight") && state.contains(part + ".2.weight");
    if (other_head || name.starts_with("base.fc.")) {
      left_out.insert(other_head ? part : "base.fc");
    } else {
      adapted.state[name] = tensor;
    }
  }
  adapted.left_out.assign(left_out.begin(), left_out.end());
  const auto last = state.find("hm.2.weight");
  if (last == state.end() || last->second.rank() != 4) return adapted;

  std::vector<std::string> heads;
  for (const auto& [name, channels] : tracking_heads) {
    if (heads.size() < 3 || state.contains(text(name, ".2.weight"))) heads.emplace_back(name);
  }
  std::vector<std::string> stems;
  for (const char* stem : {"pre_img", "pre_hm"}) {
    if (state.contains(text("base.", stem, "_layer.0.weight"))) stems.emplace_back(stem);
  }
  adapted.settings = published_settings(last->second.size(0), heads.back() == "ltrb_amodal");
  adapted.settings.insert({{"classes", text(std::clamp<int64_t>(last->second.size(0), 1, 10000))},
                           {"head-width", text(std::clamp<int64_t>(last->second.size(1), 1, 4096))},
                           {"heads", join(heads, ",")},
                           {"stems", stems.empty() ? "none" : join(stems, ",")}});
  return adapted;
}

}  // namespace

void register_dla() {
  register_model<Dla>({.name = "dla",
                       .rules = rules(),
                       .pixels_per_pass = int64_t{2} * 1280 * 384,
                       .construct =
                           [](const Stream& stream, auto seed, const ModelSettings& settings) {
                             return std::make_unique<Dla>(dla_config(settings), stream, seed);
                           },
                       .adapt = adapt,
                       .published_weights = "https://github.com/xingyizhou/CenterTrack",
                       .encoder = "base",
                       .recipe_file = "dla.json"});
}

}  // namespace kinet
