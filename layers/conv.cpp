#include <kinet/layers/conv.h>

#include <cmath>

namespace kinet {
namespace {

// PyTorch counts the second axis of its weight, which for a transposed convolution is the output's channels.
Init fan_in(int channels, int kernel) { return {.spread = 1 / (std::sqrt(channels) * kernel)}; }

}  // namespace

Conv2d::Conv2d(const Scope& scope, int in, int out, const ConvOptions& options)
    : name_(scope.name()),
      geometry_{options.stride, options.padding, options.padding},
      weight_(scope.parameter("weight", {out, options.kernel, options.kernel, in}, fan_in(in, options.kernel))),
      bias_(scope.parameter("bias", {out}, fan_in(in, options.kernel))) {}

Tensor Conv2d::operator()(const Tensor& x, const Fused& fused, SourceLine where) const {
  const InLayer layer(name_);
  return conv2d(x, weight_, bias_, geometry_, fused, where);
}

ConvTranspose2d::ConvTranspose2d(const Scope& scope, int in, int out, const ConvOptions& options)
    : name_(scope.name()),
      geometry_{options.stride, options.padding, options.padding},
      weight_(scope.parameter("weight", {in, options.kernel, options.kernel, out}, fan_in(out, options.kernel))),
      bias_(scope.parameter("bias", {out}, fan_in(out, options.kernel))) {}

Tensor ConvTranspose2d::operator()(const Tensor& x, const Fused& fused, SourceLine where) const {
  const InLayer layer(name_);
  return conv_transpose2d(x, weight_, bias_, geometry_, fused, where);
}

Activation make_prelu(const Scope& scope, int channels) {
  return Activation::prelu(scope.parameter("weight", {channels}, {.center = 0.25}));
}

}  // namespace kinet
