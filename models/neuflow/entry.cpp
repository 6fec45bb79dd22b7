// NeuFlow's entries in the catalogue: their recipes and settings.
#include <kinet/models/entry.h>
#include <kinet/models/neuflow/bundled_recipes.h>
#include <kinet/models/neuflow/neuflow.h>

#include <algorithm>

namespace kinet {
namespace {

// Only the rates and lengths for FlyingThings3D are published, so the other stages take the same.
std::vector<Recipe> neuflow_stages(const Recipe& things, const char* sintel_data, Size sintel_crop) {
  const auto stage = [&](const char* name, const char* data, Size crop) {
    Recipe recipe = things;
    recipe.name = name;
    recipe.data = data;
    recipe.steps = 1000000;
    recipe.crop = crop;
    recipe.schedule = "step";
    recipe.weight_decay = 1e-4;
    recipe.clip = 1;
    return recipe;
  };
  return {stage("things", "things-train-left-rev", {768, 384}), stage("chairs", "chairs-train", {512, 384}),
          stage("sintel", sintel_data, sintel_crop), stage("kitti", "kitti-2015", {1152, 320})};
}

constexpr const char* ptlflow_address = "https://github.com/hmorimitsu/ptlflow";

ModelInfo neuflow_entry() {
  const Recipe things{.batch_size = 64,
                      .per_device = 64,
                      .learning_rate = 2e-4,
                      .decay_every = 40000,
                      .decay_factor = 0.7,
                      .steps_per_validation = 2000,
                      .augmentation = "raft-without-eraser"};
  std::vector<Recipe> recipes =
      neuflow_stages(things, "40*sintel+200*kitti-2015+10*hd1k+things-train-left-rev", {896, 320});
  for (const Recipe& stage : bundled_neuflow_stages()) recipes.push_back(stage);
  return flow_entry({.name = "neuflow",
                     .stride = neuflow_stride,
                     .recipes = recipes,
                     .rules = {matching_loss_rule()},
                     .pixels_per_pass = int64_t{8} * 768 * 384,
                     .construct = [](const Stream& stream, auto seed,
                                     const ModelSettings&) { return make_guided_neuflow(stream, seed); },
                     .has_bundled_weights = true,
                     .published_weights = ptlflow_address,
                     .encoder = "backbone"},
                    "0.2");
}

// A state_dict with PyTorch's counters may come from the authors' code or from PTLFlow, whose conventions differ.
Adapted leave_convention_open(const NamedTensors& state) {
  const auto is_counter = [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); };
  if (std::any_of(state.begin(), state.end(), is_counter)) return {.state = state, .untold = {"convention"}};
  return {state};
}

// The authors' code saves the weights under "model", and PTLFlow under "state_dict".
ModelSettings recall_convention(const std::map<std::string, std::string>& /*metadata*/, const std::string& key) {
  if (key.empty()) return {};
  return {{"convention", key == "model" ? "authors" : "ptlflow"}};
}

ModelInfo neuflow2_entry() {
  const Recipe things{.batch_size = 256,
                      .per_device = 32,
                      .learning_rate = 8e-4,
                      .decay_every = 5000,
                      .decay_factor = 0.8,
                      .steps_per_validation = 500,
                      .augmentation = "raft"};
  std::vector<Recipe> recipes =
      neuflow_stages(things, "20*sintel+200*kitti-2015+5*hd1k+things-train-clean-left-rev", {768, 368});
  for (const Recipe& recipe : neuflow2_first_runs()) recipes.push_back(recipe);
  return flow_entry(
      {.name = "neuflow2",
       .stride = neuflow_stride,
       .recipes = recipes,
       .rules = {{.name = "convention",
                  .usual = "ptlflow",
                  .words = {"ptlflow", "authors"},
                  .stored = true,
                  .help = "How frames were prepared for these weights: ptlflow (BGR, resized) or authors (RGB, padded)",
                  .value_name = "WORD"},
                 {.name = "iters",
                  .usual = "auto",
                  .words = {"auto"},
                  .high = 999,
                  .help = "Refinement iterations at stride 8; auto is 8, or 7 in training"},
                 {.name = "coarse-iters",
                  .usual = "auto",
                  .words = {"auto"},
                  .high = 999,
                  .help = "Refinement iterations at stride 16; auto is 1, or 4 in training"},
                 correlation_rule()},
       .pixels_per_pass = int64_t{4} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow2(stream, seed); },
       .adapt = leave_convention_open,
       .recall = recall_convention,
       .published_weights = ptlflow_address,
       .encoder = "backbone"},
      "0.9");
}

}  // namespace

std::vector<ModelInfo> neuflow_models() { return {neuflow_entry(), neuflow2_entry()}; }

}  // namespace kinet
