#include <kinet/autograd/copy.h>
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/conv.h>
#include <kinet/autograd/ops/image/depthwise.h>
#include <kinet/autograd/ops/image/epilogue.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/kernels/depthwise.h>
#include <kinet/kernels/epilogue.h>

namespace kinet {
namespace {

// [1, height, width, C]
Access<const float> read_taps(const Tensor& weight) { return read(working_copy(weight, DType::float32, true)); }

void add_tap_gradients(Backward& b, const Target& weight, const Target& bias, const Tensor& input, const Tensor& output,
                       ConvGeometry geometry, const kernels::Depthwise& also = {}) {
  b.run(kernels::DepthwiseWeightGradient{read(input), read(output), geometry.stride.y, geometry.pad_y, geometry.pad_x,
                                         write(b.accumulate_into(weight).permute({3, 1, 2, 0})),
                                         write(b.accumulate_into(bias)), also});
}

struct DepthwiseBackward {
  Saved x, weight;
  Target residual;
  EpilogueBackward epilogue;
  bool fused;

  void operator()(Backward& b) const {
    const Target bias = epilogue(b, weight.wanted());
    const auto [d_x, fresh] = b.write_or_accumulate(x);
    // If the input is also the residual, and this is its first gradient, one pass makes both parts.
    const bool both = fresh && residual.gradient == x.gradient && residual.layout == x.layout;
    if (!both) b.pass_on(residual);
    kernels::Depthwise data{};
    if (x.wanted()) {
      data = {.x = read(b.d_out()),
              .weight = read_taps(b.value(weight)),
              .flipped = true,
              .residual = read(both    ? b.d_out()
                               : fresh ? Tensor()
                                       : d_x),
              .out = write(d_x)};
    }
    const bool together = fused && weight.wanted();
    if (x.wanted() && !together) b.run(data);
    if (!weight.wanted()) return;
    add_tap_gradients(b, weight, bias, b.value(x), b.d_out(),
                      {1, static_cast<int>(weight.shape()[1] / 2), static_cast<int>(weight.shape()[2] / 2)},
                      together ? data : kernels::Depthwise{});
  }
};

// Backward does not need the bias, which may therefore change.
auto depthwise_again(const Tensor& x, const Tensor& weight, const Tensor& bias, bool adds_input) {
  return [x = Op::save("input", x), weight = Op::save("weight", weight),
          bias = Op::save("bias", bias.defined() ? clone(bias.detach()) : bias),
          adds_input](const Recomputation& again, const Tensor& values) {
    again.run(kernels::Depthwise{.x = again.read(x),
                                 .weight = read_taps(again.value(weight)),
                                 .bias = again.read(bias),
                                 .residual = again.read(adds_input ? x : Saved()),
                                 .out = write(values)});
  };
}

Tensor convolve_channels(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual,
                         bool with_gelu) {
  if (weight.rank() != 4 || weight.size(3) != 1 || weight.size(1) % 2 == 0 || weight.size(2) % 2 == 0) {
    fail("depthwise_conv2d: needs a [C, height, width, 1] weight with odd sides, got ", weight.shape());
  }
  const Tensor input = pitched(x);
  const Tensor taps = copyable_weight(weight);
  const Tensor biases = dense_float32(bias);
  const Tensor added = pitched(residual);
  Op op("depthwise_conv2d", {input, taps, biases, added});
  op.require_image(x);
  op.require(x.size(3) == weight.size(0), "the weight ", weight.shape(), " does not fit the channels of ", x.shape());
  op.require_per_channel("bias", bias, x.size(3));
  op.require(!added.defined() || added.shape() == x.shape(), "its residual must be ", x.shape(), ", got ",
             added.shape());
  const bool activates = with_gelu && (!op.recording() || fuses(x));
  Epilogue epilogue(biases, {.activation = activates ? Activation::gelu() : Activation()});
  Tensor out = epilogue.output(op, x.shape(), x, x.dtype());
  op.run(kernels::Depthwise{.x = read(input),
                            .weight = read_taps(taps),
                            .bias = read(biases),
                            .residual = read(added),
                            .out = write(out),
                            .gelu = activates,
                            .before = write(epilogue.tensors().before)});
  if (op.recording()) {
    op.record(out, DepthwiseBackward{Op::save("input", input), Op::save("weight", taps), Op::target(added),
                                     epilogue.backward(), fuses(x)});
    const bool adds_input = added.defined() && added.storage() == input.storage() && added.layout() == input.layout();
    if (!x.device().is_cuda() && needs_grad(input) && needs_grad(taps) && (adds_input || !added.defined()))
      op.recompute(out, input, depthwise_again(input, taps, biases, adds_input));
  }
  return with_gelu && !activates ? gelu(out) : out;
}

}  // namespace

Tensor depthwise_conv2d(const Traced& x, const Tensor& weight, const Tensor& bias, const Tensor& residual) {
  const CalledFrom line(x.where);
  return convolve_channels(x, weight, bias, residual, false);
}

Tensor depthwise_conv2d_gelu(const Traced& x, const Tensor& weight, const Tensor& bias) {
  const CalledFrom line(x.where);
  return convolve_channels(x, weight, bias, {}, true);
}

Tensor depthwise_conv_transpose2d(const Traced& x, const Tensor& weight, int stride, int padding,
                                  const Tensor& residual) {
  const CalledFrom line(x.where);
  if (weight.rank() != 4 || weight.size(3) != 1) {
    fail("depthwise_conv_transpose2d: needs a [C, height, width, 1] weight, got ", weight.shape());
  }
  const Tensor input = pitched(x);
  const Tensor taps = copyable_weight(weight);
  const Tensor added = pitched(residual);
  const Op op("depthwise_conv_transpose2d", {input, taps, added});
  op.require_image(x);
  op.require(x.size(3) == weight.size(0), "the weight ", weight.shape(), " does not fit the channels of ", x.shape());
  op.require(stride > 0 && padding >= 0, "the stride must be positive and the padding not negative");
  const auto length = [&](int axis) { return (x.size(axis) - 1) * stride - 2 * int64_t{padding} + weight.size(axis); };
  op.require(length(1) > 0 && length(2) > 0, "the image ", x.shape(), " is too small for that padding");
  Tensor out = op.result({x.size(0), length(1), length(2), x.size(3)}, x.dtype());
  op.require(!added.defined() || added.shape() == out.shape(), "its residual must be ", out.shape(), ", got ",
             added.shape());
  op.run(kernels::DepthwiseTransposed{read(input), read_taps(taps), stride, padding, read(added), write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), taps = Op::save("weight", taps), added = Op::target(added),
                    stride, padding](Backward& b) {
      b.pass_on(added);
      if (taps.wanted()) add_tap_gradients(b, taps, {}, b.d_out(), b.value(input), {stride, padding, padding});
      if (input.wanted())
        b.run(kernels::DepthwiseStrided{read(b.d_out()), read_taps(b.value(taps)), stride, padding,
                                        write(b.write_or_accumulate(input))});
    });
  }
  return out;
}

}  // namespace kinet
