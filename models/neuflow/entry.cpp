// NeuFlow's entries in the catalogue: their recipes and settings.
#include <kinet/models/catalogue.h>
#include <kinet/models/neuflow/bundled_recipes.h>
#include <kinet/models/neuflow/neuflow.h>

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

}  // namespace

ModelInfo neuflow_model() {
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
  return flow_model(
      {.name = "neuflow",
       .stride = neuflow_stride,
       .recipes = recipes,
       .rules =
           {{.name = "matching-loss", .usual = "off", .words = {"off", "first", "cells", "pixels"}, .shown = false}},
       .pixels_per_pass = int64_t{8} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow(stream, seed); }},
      "0.2");
}

ModelInfo neuflow2_model() {
  const Recipe things{.batch_size = 256,
                      .per_device = 32,
                      .learning_rate = 8e-4,
                      .decay_every = 5000,
                      .decay_factor = 0.8,
                      .steps_per_validation = 500,
                      .augmentation = "raft"};
  return flow_model(
      {.name = "neuflow2",
       .stride = neuflow_stride,
       .recipes = neuflow_stages(things, "20*sintel+200*kitti-2015+5*hd1k+things-train-clean-left-rev", {768, 368}),
       .rules = {{.name = "convention", .usual = "ptlflow", .words = {"ptlflow", "authors"}, .stored = true},
                 {.name = "iters", .usual = "auto", .words = {"auto"}, .high = 999},
                 {.name = "coarse-iters", .usual = "auto", .words = {"auto"}, .high = 999},
                 correlation_rule()},
       .pixels_per_pass = int64_t{4} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow2(stream, seed); }},
      "0.9");
}

}  // namespace kinet
