// RPKNet's entry in the catalogue: its settings.
#include <kinet/core/base/error.h>
#include <kinet/models/entry.h>
#include <kinet/models/rpknet/rpknet.h>

namespace kinet {
namespace {

// PTLFlow's checkpoints record the model's arguments, and these change the result but no tensor's shape.
ModelSettings settings_from_arguments(const std::map<std::string, std::string>& metadata, const std::string& /*key*/) {
  static const std::map<std::string, std::string> fixed{{"input_bgr_to_rgb", "false"},
                                                        {"pyramid_ranges", "[32, 8]"},
                                                        {"enc_norm_type", "group"},
                                                        {"enc_stem_stride", "2"}};
  ModelSettings settings;
  for (const auto& [key, value] : metadata) {
    if (!key.starts_with("hyper_parameters.") && !key.starts_with("hparams.")) continue;
    const std::string argument = key.substr(key.rfind('.') + 1);
    if (argument == "group_norm_num_groups") settings["norm-groups"] = value;
    if (argument == "input_pad_one_side" && value == "true") settings["padding"] = "bottom";
    if (fixed.contains(argument) && fixed.at(argument) != value) {
      fail("it was trained with ", argument, " = ", value, ", but kinet's RPKNet has only ", fixed.at(argument),
           " and would give another flow. Run it in PTLFlow, or train with that value.");
    }
  }
  return settings;
}

}  // namespace

void register_rpknet() {
  register_model<Rpknet>({.name = "rpknet",
                          .stride = Rpknet::stride,
                          .rules = {{.name = "norm-groups",
                                     .scope = SettingScope::weights,
                                     .default_value = "8",
                                     .words = {"1", "2", "4", "8", "16", "32"},
                                     .help = "The groups of each group norm"},
                                    {.name = "iters",
                                     .default_value = "12",
                                     .high = 999,
                                     .help = "Refinement iterations",
                                     .listing = FlagListing::common_flags,
                                     .fast_value = "6"},
                                    correlation_rule(),
                                    {.name = "feature-loss",
                                     .scope = SettingScope::loss,
                                     .default_value = "off",
                                     .words = {"off"},
                                     .low = 0,
                                     .high = 100,
                                     .whole = false,
                                     .help = "For short runs, add W times a loss on the feature matches",
                                     .value_name = "W"}},
                          .pixels_per_pass = int64_t{480} * 352,
                          .settings_from_file = settings_from_arguments,
                          .has_bundled_weights = true,
                          .published_weights = "https://github.com/hmorimitsu/ptlflow",
                          .encoder = "fnet",
                          .recipe_file = "rpknet.json"});
}

}  // namespace kinet
