#include <kinet/autograd/ops.h>
#include <kinet/layers/norm.h>

#include <cmath>
#include <mutex>

namespace kinet {

BatchNorm::BatchNorm(const Scope& scope, int channels, float epsilon, bool affine)
    : name_(scope.name()),
      epsilon_(epsilon),
      scale_(affine ? scope.parameter("weight", {channels}, {.center = 1}) : Tensor()),
      shift_(affine ? scope.parameter("bias", {channels}, {}) : Tensor()),
      mean_(scope.buffer("running_mean", {channels}, {})),
      variance_(scope.buffer("running_var", {channels}, {.center = 1})),
      keeps_statistics_(scope.statistics_switch()) {}

BatchNorm::Filters BatchNorm::scale_shift() const {
  const Tensor gain = scale_.defined() ? scale_ * inverse_root(variance_, epsilon_) : inverse_root(variance_, epsilon_);
  // Backward may come after a training pass has moved the statistics.
  const Tensor mean = needs_grad(gain) ? clone(mean_) : mean_;
  return {gain, shift_.defined() ? shift_ - mean * gain : -(mean * gain)};
}

BatchNorm::Filters BatchNorm::cached_or(Cached& cached, const Filters& given,
                                        const std::function<Filters()>& make) const {
  uint64_t versions = 0;  // None ever falls, so their sum changes if any does.
  bool anew = false;
  for (const Tensor* part : {&given.weight, &given.bias, &scale_, &shift_, &mean_, &variance_}) {
    versions += part->defined() ? part->version() : 0;
    anew = anew || needs_grad(*part) || (part->defined() && part->storage()->is_exposed());
  }
  const auto same = [](const Tensor& a, const Tensor& b) {
    return a.defined() == b.defined() && (!a.defined() || (a.storage() == b.storage() && a.layout() == b.layout()));
  };
  if (anew) return make();
  static std::mutex keeping;  // Threads may share a model for inference.
  const std::lock_guard lock(keeping);
  if (!cached.made.weight.defined() || versions != cached.versions || !same(given.weight, cached.from.weight) ||
      !same(given.bias, cached.from.bias))
    cached = {make(), given, versions};
  return cached.made;
}

BatchNorm::Filters BatchNorm::fold(const Filters& convolution) const {
  const InLayer layer(name_);
  return cached_or(folded_, convolution, [&] {
    const auto [gain, offset] = scale_shift();
    return Filters{convolution.weight * gain.reshape({gain.size(0), 1, 1, 1}),
                   convolution.bias.defined() ? multiply_add(convolution.bias, gain, offset) : offset};
  });
}

Tensor BatchNorm::operator()(const Traced& x, Phase phase, int calls) const {
  const CalledFrom caller(x.where);
  const InLayer layer(name_);
  if (phase == Phase::inference || *keeps_statistics_) {
    // A recorded step may be replayed after the statistics have moved, so it computes these itself.
    const auto [gain, offset] = phase == Phase::inference && !needs_grad(x)
                                    ? cached_or(scale_shift_, {}, [&] { return scale_shift(); })
                                    : scale_shift();
    return multiply_add(x, gain, offset);
  }
  const Normalised result = batch_norm(x, epsilon_, scale_, shift_);
  const int64_t count = x.numel() / x.size(3);
  const auto share = static_cast<float>(1 - std::pow(0.9, calls));
  const float unbiased = static_cast<float>(count) / static_cast<float>(std::max<int64_t>(count - 1, 1));
  move_towards(mean_, result.mean.select(0, 0), share);
  move_towards(variance_, result.variance.select(0, 0), share, unbiased);
  return result.out;
}

InstanceNorm::InstanceNorm(const Scope& scope, int channels, float epsilon, bool affine)
    : name_(scope.name()),
      epsilon_(epsilon),
      scale_(affine ? scope.parameter("weight", {channels}, {.center = 1}) : Tensor()),
      shift_(affine ? scope.parameter("bias", {channels}, {}) : Tensor()) {}

Tensor InstanceNorm::operator()(const Traced& x) const {
  const InLayer layer(name_);
  return instance_norm(x, epsilon_, scale_, shift_);
}

LayerNorm::LayerNorm(const Scope& scope, int channels, float epsilon)
    : name_(scope.name()),
      epsilon_(epsilon),
      scale_(scope.parameter("weight", {channels}, {.center = 1})),
      shift_(scope.parameter("bias", {channels}, {})) {}

Tensor LayerNorm::operator()(const Traced& x) const {
  const InLayer layer(name_);
  return layer_norm(x, epsilon_, scale_, shift_);
}

}  // namespace kinet
