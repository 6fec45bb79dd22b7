#include <kinet/models/short_run.h>

#include <cmath>

namespace kinet {

Recipe short_run_recipe(std::string name, std::string data, const ShortRun& run, double clip, ModelSettings settings,
                        void (*initialise)(NamedTensors& state)) {
  const int64_t steps_per_validation = name == first_run_name ? 100 : 1000;
  return {.name = std::move(name),
          .data = std::move(data),
          .steps = run.steps,
          .batch_size = run.batch,
          .per_device = run.batch,
          .crop = run.crop,
          .schedule = "cosine",
          .learning_rate = run.first_rate,
          .final_learning_rate = run.last_rate,
          .weight_decay = 0.05,
          .clip = clip,
          .steps_per_validation = steps_per_validation,
          .augmentation = "none",
          .settings = std::move(settings),
          .optimizer = "muon",
          .warmup = 30,
          .initialise = initialise};
}

Tensor bilinear_mask() {
  const auto weight = [](int cell, int pixel) {
    return std::max(1 - std::abs(static_cast<float>(cell - 1) - (static_cast<float>(pixel) - 3.5F) / 8), 0.03F);
  };
  std::vector<float> logits(576);
  for (int i = 0; i < 576; ++i) logits[i] = std::log(weight(i / 192, i / 8 % 8) * weight(i / 64 % 3, i % 8));
  return Tensor::from(logits, {576});
}

}  // namespace kinet
