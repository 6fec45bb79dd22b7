#include <kinet/autograd/ops.h>
#include <kinet/layers/norm.h>

#include <cmath>

namespace kinet {

BatchNorm::BatchNorm(const Scope& scope, int channels, float epsilon, bool affine)
    : name_(scope.name()),
      epsilon_(epsilon),
      scale_(affine ? scope.parameter("weight", {channels}, {.center = 1}) : Tensor()),
      shift_(affine ? scope.parameter("bias", {channels}, {}) : Tensor()),
      mean_(scope.buffer("running_mean", {channels}, {})),
      variance_(scope.buffer("running_var", {channels}, {.center = 1})) {}

Tensor BatchNorm::operator()(const Tensor& x, Phase phase, int calls) const {
  const InLayer layer(name_);
  if (phase == Phase::inference) {
    const Tensor gain =
        scale_.defined() ? scale_ * inverse_root(variance_, epsilon_) : inverse_root(variance_, epsilon_);
    return multiply_add(x, gain, shift_.defined() ? shift_ - mean_ * gain : -(mean_ * gain));
  }
  const Normalised result = batch_norm(x, epsilon_, scale_, shift_);
  const int64_t count = x.numel() / x.size(3);
  const auto share = static_cast<float>(1 - std::pow(0.9, calls));
  const float unbiased = static_cast<float>(count) / static_cast<float>(std::max<int64_t>(count - 1, 1));
  move_towards(mean_, result.mean.select(0, 0), share);
  move_towards(variance_, result.variance.select(0, 0), share, unbiased);
  return result.out;
}

LayerNorm::LayerNorm(const Scope& scope, int channels, float epsilon)
    : name_(scope.name()),
      epsilon_(epsilon),
      scale_(scope.parameter("weight", {channels}, {.center = 1})),
      shift_(scope.parameter("bias", {channels}, {})) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  const InLayer layer(name_);
  return multiply_add(layer_norm(x, epsilon_), scale_, shift_);
}

}  // namespace kinet
