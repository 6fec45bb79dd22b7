#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/layers/conv.h>

#include <cmath>

namespace kinet {
namespace {

double root_of_taps(YX kernel) { return std::sqrt(1.0 * kernel.y * kernel.x); }

// PyTorch counts the second axis of its weight, which for a transposed convolution is the output's channels.
Init fan_in(int channels, YX kernel) { return {.spread = 1 / (std::sqrt(channels) * root_of_taps(kernel))}; }

Init xavier(int in, int out, YX kernel) { return {.spread = std::sqrt(6.0 / (in + out)) / root_of_taps(kernel)}; }

ConvGeometry geometry_of(const Scope& scope, int in, int out, const ConvOptions& options) {
  if (options.groups < 1 || in % options.groups != 0 || out % options.groups != 0)
    fail(scope.name(), ": cannot make ", options.groups, " equal groups of ", in, " and of ", out, " channels");
  return {options.stride, options.padding.y, options.padding.x, options.dilation, options.groups};
}

Tensor prefix(const Tensor& values, int64_t count) { return values.defined() ? values.slice(0, 0, count) : values; }

}  // namespace

Conv2d::Conv2d(const Scope& scope, int in, int out, const ConvOptions& options)
    : name_(scope.name()),
      geometry_(geometry_of(scope, in, out, options)),
      weight_(
          scope.parameter("weight", {out, options.kernel.y, options.kernel.x, in / options.groups},
                          options.first_weight.value_or(options.xavier ? xavier(in, out, options.kernel)
                                                                       : fan_in(in / options.groups, options.kernel)))),
      bias_(options.bias ? scope.parameter("bias", {out},
                                           options.first_bias.value_or(fan_in(in / options.groups, options.kernel)))
                         : Tensor()),
      activation_(options.leak ? Activation::leaky_relu(*options.leak) : Activation()) {}

Fused Conv2d::with_activation(Fused fused) const {
  if (fused.activation.kind() == ActivationKind::none) fused.activation = activation_;
  return fused;
}

Tensor Conv2d::operator()(const Cat& x, const Fused& fused, SourceLine where) const {
  const InLayer layer(name_);
  return conv2d(x, weight_, bias_, geometry_, with_activation(fused), where);
}

Tensor Conv2d::partial(const Cat& x, int64_t out, const Fused& fused, int64_t first, SourceLine where) const {
  const InLayer layer(name_);
  const int64_t end = first + x.channels();
  if (out < 1 || out > weight_.size(0) || first < 0 || end > weight_.size(3)) {
    fail(name_.c_str(), " has ", weight_.size(0), " filters of ", weight_.size(3), " channels, so it cannot run ", out,
         " of them on channels ", first, " to ", end - 1);
  }
  return conv2d(x, prefix(weight_, out).channels(first, end), prefix(bias_, out), geometry_, with_activation(fused),
                where);
}

ConvTranspose2d::ConvTranspose2d(const Scope& scope, int in, int out, const ConvOptions& options)
    : name_(scope.name()),
      geometry_(geometry_of(scope, in, out, options)),
      weight_(scope.parameter("weight", {in, options.kernel.y, options.kernel.x, out / options.groups},
                              options.first_weight.value_or(fan_in(out / options.groups, options.kernel)))),
      bias_(scope.parameter("bias", {out}, options.first_bias.value_or(fan_in(out / options.groups, options.kernel)))) {
}

Tensor ConvTranspose2d::operator()(const Tensor& x, const Fused& fused, SourceLine where) const {
  const InLayer layer(name_);
  return conv_transpose2d(x, weight_, bias_, geometry_, fused, where);
}

DepthwiseConv2d::DepthwiseConv2d(const Scope& scope, int channels, Size kernel)
    : name_(scope.name()),
      weight_(scope.parameter("weight", {channels, kernel.height, kernel.width, 1},
                              fan_in(kernel.height * kernel.width, 1))),
      bias_(scope.parameter("bias", {channels}, fan_in(kernel.height * kernel.width, 1))) {}

Tensor DepthwiseConv2d::operator()(const Traced& x, const Tensor& residual) const {
  const InLayer layer(name_);
  const int64_t used = std::min(x.size(-1), weight_.size(0));
  return depthwise_conv2d(x, prefix(weight_, used), prefix(bias_, used), residual);
}

Tensor DepthwiseConv2d::then_gelu(const Traced& x) const {
  const InLayer layer(name_);
  const int64_t used = std::min(x.size(-1), weight_.size(0));
  return depthwise_conv2d_gelu(x, prefix(weight_, used), prefix(bias_, used));
}

Linear::Linear(const Scope& scope, int in, int out, bool bias)
    : name_(scope.name()),
      weight_(scope.parameter("weight", {out, in}, xavier(in, out, 1))),
      bias_(bias ? scope.parameter("bias", {out}, fan_in(in, 1)) : Tensor()) {}

Tensor Linear::operator()(const Cat& x, const Fused& fused, SourceLine where) const {
  const InLayer layer(name_);
  return linear(x, weight_, bias_, fused, where);
}

Activation make_prelu(const Scope& scope, int channels) {
  return Activation::prelu(scope.parameter("weight", {channels}, {.center = 0.25}));
}

Cat SideConv::operator()(const Tensor& y) const {
  const Tensor side = y.last_channels(side_);
  const int64_t rest = y.size(3) - side_;
  // The next convolution reads the two in place, if they are aligned.
  if (fuses_on_its_device(y) && !needs_grad(y) && rest > 0 && rest % 8 == 0)
    return cat({y.channels(0, rest), conv_(side)});
  conv_(clone(side), side);  // The convolution saves its input for backward, and its result overwrites `side`.
  return y;
}

}  // namespace kinet
