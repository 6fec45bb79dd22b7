#pragma once

#include <kinet/layers/conv.h>
#include <kinet/models/interpolation_model.h>

namespace kinet {

struct TinyConfig {
  int width;  ///< The channels of the hidden layer.
};

/// The smallest useful interpolator: two convolutions predict both flows and a mask, which warp and blend the frames.
/// docs/contributing/extending.md shows with it how a model is added.
class Tiny final : public InterpolationModel {
 public:
  Tiny(const TinyConfig& config, const Stream& stream, std::optional<uint64_t> seed);

  Prediction decode(Encoded pair, const Tensor& time) const override;
  Losses loss(const NamedTensors& batch) const override;

 private:
  std::vector<Tensor> features(const Tensor& first, const Tensor& last, double scale) const override;

  Conv2d hidden_;
  Conv2d head_;
};

}  // namespace kinet
