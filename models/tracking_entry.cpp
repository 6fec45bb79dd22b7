#include <kinet/autograd/copy.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/objects/targets.h>
#include <kinet/models/entry.h>
#include <kinet/models/tracking_model.h>

namespace kinet {
namespace {

bool is_input_size(const std::string& word) {
  const Size size = parse_size(word).value_or(Size{1, 1});
  return size.width % TrackingModel::stride == 0 && size.height % TrackingModel::stride == 0 &&
         std::max(size.width, size.height) <= 16384;
}

std::vector<SettingRule> tracking_rules() {
  const auto follows_threshold = [](const char* name, const char* help) {
    return SettingRule{.name = name,
                       .default_value = "auto",
                       .words = {"auto"},
                       .low = 0,
                       .high = 1,
                       .whole = false,
                       .help = help,
                       .value_name = "SCORE",
                       .shown = false};
  };
  return {
      {.name = "classes", .scope = SettingScope::architecture, .default_value = "3", .high = 10000, .shown = true},
      {.name = "class-names",
       .scope = SettingScope::weights,
       .form = "names",
       .accepts = [](const std::string&) { return true; },
       .help = "The names of the classes, which KITTI's format needs",
       .value_name = "A,B",
       .shown = false},
      {.name = "input-size",
       .scope = SettingScope::weights,
       .default_value = "512x512",
       .words = {"frame"},
       .form = "WIDTHxHEIGHT in multiples of 32, up to 16384",
       .accepts = is_input_size,
       .help = "The size that frames are fitted to, or the word frame to keep their own",
       .value_name = "WxH",
       .listing = FlagListing::common_flags,
       .implies = {{"fit", "crop"}}},
      {.name = "fit",
       .default_value = "whole",
       .words = {"whole", "crop"},
       .help =
           "For a frame that is too high for the input size: whole adds rows, and crop cuts it as the authors do. A "
           "size that you give means crop",
       .value_name = "WORD",
       .shown = false},
      {.name = "threshold",
       .default_value = "0.3",
       .low = 0,
       .high = 1,
       .whole = false,
       .help = "The score that a detection needs",
       .value_name = "SCORE",
       .listing = FlagListing::common_flags},
      follows_threshold("new-threshold", "The score that starts a track; auto is the threshold"),
      follows_threshold("pre-threshold",
                        "The score with which a track is drawn into the next frame's heatmap; auto is the threshold"),
      {.name = "max-age",
       .default_value = "1",
       .low = -1,
       .high = 1e6,
       .help = "A track whose object is not found is kept for N - 1 frames",
       .shown = false},
      {.name = "flip-test",
       .default_value = "false",
       .words = {"true", "false"},
       .help = "Also run on the mirror image, and average the two results",
       .value_name = "",
       .shown = false}};
}

std::vector<SettingRule> augmentation_rules() {
  const auto share = [](const char* name, const char* usual, const char* help, double high = 1) {
    return SettingRule{
        .name = name, .default_value = usual, .low = 0, .high = high, .whole = false, .help = help, .value_name = "F"};
  };
  std::vector<SettingRule> rules{
      share("hm-disturb", "0.05", "Objects in the previous heatmap move at random, by this share of their box"),
      share("lost-disturb", "0.4", "The probability that an object is left out of the previous heatmap"),
      share("fp-disturb", "0.1", "The probability that a false object is drawn beside a true one there"),
      share("shift-disturb", "0", "The previous frame's crop moves at random, by this share of its size"),
      share("scale-disturb", "0", "The previous frame's crop grows or shrinks at random, by this share", 0.5),
      {.name = "same-aug",
       .default_value = "true",
       .words = {"true", "false"},
       .help = "Give two different frames the same crop, and disturb it only for a still image. Write =false to switch "
               "this off",
       .value_name = ""},
      {.name = "max-frame-dist",
       .default_value = "3",
       .high = 1000,
       .help = "The previous frame is less than N frames away"},
      {.name = "max-objects",
       .default_value = "128",
       .high = 1e7,
       .help = "The objects of a frame that the loss has room for. It grows to the most that the data has"}};
  for (SettingRule& rule : rules) {
    rule.scope = SettingScope::data;
    rule.listing = FlagListing::none;
    rule.shown = false;
  }
  return rules;
}

NamedTensors example_targets(int samples, Size size, const Stream& stream) {
  NamedTensors batch;
  for (const auto& [name, shape] : target_shapes(
           {round_up(size.width, TrackingModel::stride), round_up(size.height, TrackingModel::stride)}, {3, 50})) {
    const Tensor one = seeded_uniform(name, {1, shape[0], shape[1], shape[2]}, {0.5, 0.5}, 1).copy_to(stream);
    batch[name] = concat(std::vector(samples, one), 0);
  }
  return batch;
}

}  // namespace

void complete_tracking_entry(ModelInfo& info) {
  info.stride = TrackingModel::stride;
  for (const auto& rules : {tracking_rules(), augmentation_rules()})
    info.rules.insert(info.rules.end(), rules.begin(), rules.end());
  info.example_batch = example_targets;
  info.infer = [](const Model& model, const NamedTensors& batch) {
    return model.as_tracking_model()
        .predict(batch.at("frame"), batch.at("previous"), batch.at("previous_heatmap"), Phase::inference)
        .at("hm");
  };
}

}  // namespace kinet
