#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/models/neuflow/bundled_recipes.h>

#include <kinet/models/short_run.h>

namespace kinet {
namespace {

// From Xavier's first values. The refiner gets He's and starts near no change, and the transformer near the identity.
float flow_gain_of(const std::string& name) {
  if (name.ends_with(".bias")) return 0;
  if (!name.ends_with(".weight")) return 1;
  if (name.starts_with("refine_s8.conv4") || name.starts_with("upsample_s1.conv3")) return 0.2F;
  if (name.starts_with("refine_s8") || name.starts_with("upsample_s1")) return 1.38F;
  if (name.starts_with("cross_attn_s16.layers") && name.ends_with("norm2.weight")) return 0.2F;
  return name.starts_with("merge_s8") ? 0.7F : name.starts_with("cross_attn_s16.norm") ? 1.2F : 1;
}

void start_flow_for_a_short_run(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = flow_gain_of(name) * tensor;
  // Matches are at first spread among cells that look alike.
  for (const char* name : {"flow_attn_s16.q_proj.weight", "flow_attn_s16.k_proj.weight"}) {
    const Tensor& weight = state.at(name);
    fill(weight, 0);
    for (int64_t i = 0; i < weight.size(0); ++i) fill(weight.select(0, i).select(0, i), 0.6F);
  }
  state.at("upsample_s1.conv3.bias") = bilinear_mask();
}

Recipe flow_on_collages(int stage, Size crop, int batch, int64_t steps, double first_rate, double last_rate,
                        const char* loss) {
  return short_run_recipe(text("bundled-", stage), "synthetic-collage", {crop, batch, steps, first_rate, last_rate}, 5,
                          {{"matching-loss", loss}}, start_flow_for_a_short_run);
}

}  // namespace

// Crops must be large and motions long. Otherwise cells learn to match by their place, which fails on whole frames.
std::vector<Recipe> bundled_neuflow_stages() {
  return {flow_on_collages(1, {256, 192}, 3, 400, 1.6e-3, 1.4e-3, "first"),
          flow_on_collages(2, {320, 256}, 2, 7500, 1.2e-3, 2e-4, "cells"),
          flow_on_collages(3, {448, 320}, 2, 3500, 7e-4, 6e-4, "cells"),
          flow_on_collages(4, {448, 320}, 2, 1600, 4e-4, 5e-6, "pixels"),
          short_run_recipe(first_run_name, "synthetic", {{96, 96}, 4, 1000, 1e-3, 1e-5}, 5,
                           {{"matching-loss", "first"}}, start_flow_for_a_short_run),
          short_run_recipe(gpu_first_run_name, "synthetic-collage", {{448, 320}, 16, 4000, 1.2e-3, 5e-6}, 5,
                           {{"matching-loss", "all"}}, start_flow_for_a_short_run)};
}

std::vector<Recipe> neuflow2_first_runs() {
  const auto initialise = [](NamedTensors& state) {
    for (auto& [name, tensor] : state) {
      const bool is_last = name.find("refine") == 0 && name.find(".conv3.") != std::string::npos;
      const bool rectifies = name.starts_with("refine") || name.starts_with("upsample_s8");
      tensor = (name.ends_with(".bias")                            ? 0
                : is_last || name.starts_with("upsample_s8.conv3") ? 0.2F
                : rectifies                                        ? 1.38F
                                                                   : 1) *
               tensor;
    }
    state.at("upsample_s8.conv3.bias") = bilinear_mask();
  };
  return {short_run_recipe(first_run_name, "synthetic", {{96, 96}, 4, 1000, 1e-3, 1e-5}, 5,
                           {{"iters", "2"}, {"coarse-iters", "1"}}, initialise),
          short_run_recipe(gpu_first_run_name, "synthetic-collage", {{448, 320}, 16, 4000, 1e-3, 5e-6}, 5,
                           {{"iters", "4"}, {"coarse-iters", "1"}}, initialise)};
}

}  // namespace kinet
