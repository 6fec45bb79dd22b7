#pragma once

#include <kinet/models/model_info.h>

namespace kinet::apps {

/// The work that `bench` times, and how far its result is from the exact one.
struct Case {
  const ModelInfo& info;
  ModelSettings settings;
  int samples;
  Size size;
  bool training;

  /// The model, with seeded random weights through which the input reaches the result. PyTorch's first values let it
  /// fade, until the result is the last layer's bias and no kernel's fault can show.
  std::unique_ptr<Model> make_model(const Stream& stream) const;
  NamedTensors make_batch(const Stream& stream) const;

  /// Inference's result, or the loss, on the host.
  Tensor result(const Model& model, const NamedTensors& batch) const;

  /// The result's distance from that of fp32 on the CPU, relative to the loss, or to the result's norm about its mean.
  double error_on(const Stream& stream, int threads) const;
};

/// The most that rounding explains. It is about five times what the models show on an emulated GPU.
double error_limit(Precision precision);

}  // namespace kinet::apps
