#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/models/ifrnet/bundled_recipes.h>

#include <kinet/models/short_run.h>
#include <cmath>

namespace kinet {
namespace {

// From PyTorch's first values to He's. The frames' small contrast is raised, each residual block starts near the
// identity, and each decoder near no motion.
float gain_of(const std::string& name, const Shape& shape) {
  if (name.ends_with(".bias")) return 0;
  if (shape.rank() != 4) return 1;
  constexpr float he = 2.38F;
  if (name.ends_with("convblock.2.weight"))  // PyTorch counts a transposed convolution's outputs, and all 16 taps.
    return 0.25F * he * 2 * std::sqrt(static_cast<float>(shape[1]) / static_cast<float>(shape[0]));
  return he * (name.starts_with("encoder.pyramid1.0.") ? 4 : name.ends_with("conv5.weight") ? 0.1F : 1);
}

// The time is one faint input of the coarsest decoder, and a short run never learns to use it. So each decoder starts
// with 8 (t - 1/2) in all its units, and hands it on unchanged in its first. The last makes the mask 1 - t of it.
void wire_time_through(NamedTensors& state, int level) {
  const auto part = [&](const char* name) { return state.at(text("decoder", level, ".convblock.", name)); };
  const Tensor enter = part("0.0.weight");
  const Tensor of_time = enter.select(1, level == 4 ? enter.size(1) - 1 : 0);
  const Tensor gains = seeded_uniform(text("time ", level), {enter.size(0)}, {0, 0.4}, 0);
  fill(gains.select(0, 0), 1);
  for (const Tensor& cleared :
       {of_time, enter.select(0, 0), part("1.conv5.weight").select(0, 0), part("2.weight").select(1, 4)})
    fill(cleared, 0);
  assign(of_time.select(1, 1).select(1, 1), (level == 4 ? 8.0F : 1.0F) * gains);
  if (level == 4) assign(part("0.0.bias"), -4.0F * gains);
  for (const char* slopes : {"0.1.weight", "1.prelu.weight"}) fill(part(slopes).select(0, 0), 1);
  fill(part("2.weight").select(0, 0).select(0, 4).slice(0, 1, 3).slice(1, 1, 3), level == 1 ? -0.5F : 1);
}

void start_for_a_short_run(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = gain_of(name, tensor.shape()) * tensor;
  for (int level = 1; level <= 4; ++level) wire_time_through(state, level);
}

Recipe short_run(std::string name, const char* data, const ShortRun& run, const char* flow_weight,
                 const char* rms_share = "0") {
  constexpr double clip = 0.06;  // About the usual norm, so that one scene of long motions does not outweigh the rest.
  return short_run_recipe(std::move(name), data, run, clip, {{"plain-loss", flow_weight}, {"rms-share", rms_share}},
                          start_for_a_short_run);
}

Recipe with_footage(std::string name, const ShortRun& run, const char* flow_weight) {
  Recipe recipe = short_run(std::move(name), "photos-collage+2*footage", run, flow_weight, "0.75");
  recipe.augmentation.clear();  // The task's own, for the footage.
  return recipe;
}

}  // namespace

// Long motions take the most samples to learn, and the coarse decoders that find them are a quarter of the work, so
// they learn first and alone. Large crops teach how pixels far from a border look. Then come photographs, and motion
// that two frames do not quite tell. Real clips help on other real clips, at a cost on rendered scenes, whose motion is
// exactly even.
std::vector<Recipe> bundled_ifrnet_stages() {
  return {short_run("bundled-1", "synthetic-collage", {{128, 128}, 8, 2400, 2e-3, 7e-4}, "coarse"),
          short_run("bundled-2", "synthetic-collage", {{96, 96}, 6, 1000, 9e-4, 7.7e-4}, "0.003"),
          short_run("bundled-3", "synthetic-collage", {{128, 128}, 4, 9000, 8e-4, 4e-4}, "0.003"),
          short_run("bundled-4", "synthetic-collage", {{192, 192}, 3, 2600, 4e-4, 1e-5}, "0.002"),
          short_run("bundled-5", "photos-collage", {{160, 160}, 4, 6000, 5e-4, 1e-5}, "0.002", "0.75"),
          short_run("bundled-6", "photos-collage", {{160, 160}, 4, 6500, 5.5e-4, 3.5e-4}, "0.001", "0.75"),
          with_footage("bundled-7", {{160, 160}, 8, 6200, 5e-4, 2.2e-4}, "0.0006"),
          with_footage("bundled-8", {{192, 192}, 6, 4300, 2.2e-4, 3e-6}, "0.0003"),
          short_run(first_run_name, "synthetic", {{64, 64}, 8, 1500, 1e-3, 1e-5}, "0.01"),
          short_run(gpu_first_run_name, "synthetic-collage", {{192, 192}, 16, 8000, 1e-3, 1e-5}, "0.003")};
}

}  // namespace kinet
