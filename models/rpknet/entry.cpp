// RPKNet's entry in the catalogue: its recipes and settings.
#include <kinet/core/base/error.h>
#include <kinet/models/entry.h>
#include <kinet/models/rpknet/rpknet.h>
#include <kinet/models/rpknet/short_runs.h>

namespace kinet {
namespace {

// PTLFlow's checkpoints record the model's arguments, and these change the result but no tensor's shape.
ModelSettings recall_arguments(const std::map<std::string, std::string>& metadata, const std::string& /*key*/) {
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

// Those of the original release, with the crops of PTLFlow 0.4.2.
Recipe rpknet_stage(const char* name, const char* data, Size crop, int batch, int64_t epochs, double rate,
                    bool tuning) {
  return {.name = name,
          .data = data,
          .epochs = epochs,
          .batch_size = batch,
          .per_device = batch,
          .crop = crop,
          .schedule = "one-cycle",
          .learning_rate = rate,
          .weight_decay = tuning ? 1e-5 : 1e-4,
          .clip = 1,
          .augmentation = "ptlflow",
          .settings = {{"gamma", tuning ? "0.85" : "0.8"}}};
}

}  // namespace

std::vector<ModelInfo> rpknet_models() {
  std::vector<Recipe> recipes{
      rpknet_stage("chairs", "chairs", {480, 352}, 8, 35, 2.5e-4, false),
      rpknet_stage("things", "things", {704, 384}, 4, 40, 1.25e-4, false),
      rpknet_stage("sintel", "200*sintel+400*kitti-2015+10*hd1k+things-train", {768, 352}, 6, 4, 1.25e-4, true),
      rpknet_stage("kitti", "kitti-2015", {960, 288}, 6, 150, 1.25e-4, true)};
  for (const Recipe& recipe : rpknet_short_runs()) recipes.push_back(recipe);
  return {flow_entry(
      {.name = "rpknet",
       .stride = Rpknet::stride,
       .recipes = recipes,
       .rules = {{.name = "norm-groups",
                  .usual = "8",
                  .words = {"1", "2", "4", "8", "16", "32"},
                  .stored = true,
                  .help = "The groups of each group norm"},
                 {.name = "iters", .usual = "12", .high = 999, .help = "Refinement iterations", .common = true},
                 correlation_rule(),
                 feature_loss_rule()},
       .pixels_per_pass = int64_t{480} * 352,
       .construct = [](const Stream& stream, auto seed,
                       const ModelSettings&) { return make_guided_rpknet(stream, seed); },
       .recall = recall_arguments,
       .has_bundled_weights = true,
       .published_weights = "https://github.com/hmorimitsu/ptlflow",
       .encoder = "fnet"},
      "0.8")};
}

}  // namespace kinet
