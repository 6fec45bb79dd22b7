#pragma once

#include <kinet/models/model_info.h>

// What the recipes for short runs on built-in scenes share.
namespace kinet {

/// The recipe that `train` takes when it is given no data, no weights and no recipe, if the model has one of this name.
constexpr const char* first_run_name = "synthetic";
/// The one that a GPU takes in its place. It has the crops, scenes and samples for weights that work on whole frames.
constexpr const char* gpu_first_run_name = "synthetic-gpu";

/// The learning rate falls from the first to the last on a cosine.
struct ShortRun {
  Size crop;
  int batch;
  int64_t steps;
  double first_rate, last_rate;
};

/// With Muon, and no augmentation.
Recipe short_run_recipe(std::string name, std::string data, const ShortRun& run, double clip, ModelSettings settings,
                        void (*initialise)(NamedTensors& state));

/// The logits with which `convex_upsample` is nearly bilinear.
Tensor bilinear_mask();

}  // namespace kinet
