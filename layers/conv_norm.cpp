#include <kinet/autograd/ops.h>
#include <kinet/layers/conv_norm.h>

namespace kinet {
static ConvOptions without_activation(ConvOptions options) {
  options.leak.reset();
  return options;
}

ConvNorm::ConvNorm(const Scope& conv, const Scope& norm, int in, int out, const ConvOptions& options)
    : name_(conv.name()),
      conv_(conv, in, out, without_activation(options)),
      norm_(norm, out),
      activation_(options.leak ? Activation::leaky_relu(*options.leak) : Activation()) {}

Tensor ConvNorm::operator()(const Cat& x, Phase phase, const Tensor& residual, int calls, SourceLine where) const {
  const InLayer layer(name_);
  const CalledFrom line(where);
  if (phase == Phase::inference) {
    const auto [weight, bias] = norm_.fold({conv_.weight(), conv_.bias()});
    return conv2d(x, weight, bias, conv_.geometry(), {residual, activation_});
  }
  Tensor y = norm_(conv_(x), phase, calls);
  if (residual.defined()) y = y + residual;
  return activation_.kind() != ActivationKind::none ? leaky_relu(y, activation_.leak()) : y;
}

DeformNorm::DeformNorm(const Scope& conv, const Scope& norm, int in, int out)
    : name_(conv.name()),
      filters_(conv, in, out, {.first_bias = Init()}),
      offsets_(conv / "conv_offset_mask", in, 27, {.padding = 1, .first_weight = Init(), .first_bias = Init()}),
      norm_(norm, out) {}

Tensor DeformNorm::operator()(const Traced& x, Phase phase) const {
  const CalledFrom line(x.where);
  const InLayer layer(name_);
  const Tensor z = offsets_(x, {.type = DType::float32});
  const auto convolve = [&](const BatchNorm::Filters& filters, const Fused& fused) {
    return deform_conv2d(x, z.channels(0, 18), z.channels(18, 27), filters.weight, filters.bias,
                         {.geometry = {1, 1, 1}, .mask_is_logits = true}, fused);
  };
  const BatchNorm::Filters own{filters_.weight(), filters_.bias()};
  return phase == Phase::inference ? convolve(norm_.fold(own), {.activation = Activation::relu()})
                                   : relu(norm_(convolve(own, {}), phase));
}

}  // namespace kinet
