#include <kinet/autograd/ops.h>
#include <kinet/models/rpknet/short_runs.h>
#include <kinet/models/short_run.h>

namespace kinet {
namespace {

// From PyTorch's first values to He's or LeCun's. The flow starts near no change.
float rpknet_gain_of(const std::string& name) {
  if (name.ends_with(".bias")) return 0;
  if (name.find("layer_scale") != std::string::npos) return 10;
  if (name.starts_with("update_block.flow_head.conv2") || name.starts_with("update_block.mask.conv2")) return 0.1F;
  if (name.starts_with("update_block.encoder.convf1")) return 0.7F;
  return name.starts_with("update_block.encoder") && !name.starts_with("update_block.encoder.convc1") ? 2.4F : 1.5F;
}

void start_rpknet_for_a_short_run(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = rpknet_gain_of(name) * tensor;
  // Most of the first filters see detail and not colour, which would drown it.
  const Tensor detail = state.at("fnet.stem.0.weight").slice(0, 4, 32);
  assign(detail, detail - mean(detail, {2, 3}));
  state.at("update_block.mask.conv2.bias") = bilinear_mask();
}

Recipe rpknet_short_run(std::string name, const char* data, const ShortRun& run, const char* iterations,
                        const char* feature_weight) {
  return short_run_recipe(std::move(name), data, run, 10, {{"iters", iterations}, {"feature-loss", feature_weight}},
                          start_rpknet_for_a_short_run);
}

}  // namespace

// Small crops teach the most for their time. Only larger ones show long motions, and the coarsest level more than its
// own borders.
std::vector<Recipe> rpknet_short_runs() {
  std::vector<Recipe> runs{
      rpknet_short_run(first_run_name, "synthetic", {{96, 96}, 4, 1000, 1e-3, 1e-5}, "3", "2"),
      rpknet_short_run(gpu_first_run_name, "synthetic-collage", {{320, 256}, 8, 4000, 8e-4, 5e-6}, "6", "0.5"),
      rpknet_short_run("bundled-1", "photos-collage", {{160, 128}, 2, 4000, 8e-4, 4e-4}, "6", "1"),
      rpknet_short_run("bundled-2", "photos-collage", {{256, 192}, 2, 2500, 5e-4, 3e-4}, "6", "0.5"),
      rpknet_short_run("bundled-3", "photos-collage", {{384, 256}, 1, 2300, 3e-4, 5e-6}, "9", "0.25")};
  runs.back().settings["refine"] = "on";
  return runs;
}

}  // namespace kinet
