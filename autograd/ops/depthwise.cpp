#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/conv.h>
#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/depthwise.h>
#include <kinet/autograd/ops/weight.h>
#include <kinet/kernels/depthwise.h>
#include <kinet/kernels/epilogue.h>
#include <kinet/kernels/reduce.h>

namespace kinet {
namespace {

void add_tap_gradients(Backward& b, const Target& taps, const Tensor& wide, const Tensor& narrow,
                       ConvGeometry geometry) {
  const Tensor by_row = b.empty(taps.shape().with(0, narrow.size(0) * narrow.size(1)));
  b.run(kernels::DepthwiseRowGradients{read(wide), read(narrow), geometry.stride, geometry.pad_y, geometry.pad_x,
                                       write(by_row)});
  b.run(kernels::Sum{.x = read(by_row), .out = b.add_to(taps), .accumulate = true});
}

struct DepthwiseBackward {
  Saved x, taps;
  Target bias, residual;

  void operator()(Backward& b) const {
    if (bias.wanted() || residual.wanted()) {
      b.run(kernels::EpilogueBackward{
          .d_out = read(b.d_out()), .d_residual = b.add_to(residual), .d_bias = b.add_to(bias)});
    }
    if (taps.wanted()) {
      add_tap_gradients(b, taps, b.value(x), b.d_out(),
                        {1, static_cast<int>(taps.shape()[1] / 2), static_cast<int>(taps.shape()[2] / 2)});
    }
    if (x.wanted()) {
      const Tensor d_x = b.gradient(x);
      b.run(kernels::Depthwise{
          .x = read(b.d_out()), .weight = b.read(taps), .flipped = true, .residual = read(d_x), .out = write(d_x)});
    }
  }
};

Tensor convolve_channels(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual,
                         bool with_gelu) {
  if (weight.rank() != 4 || weight.size(3) != 1 || weight.size(1) % 2 == 0 || weight.size(2) % 2 == 0) {
    fail("depthwise_conv2d: needs a [C, height, width, 1] weight with odd sides, got ", weight.shape());
  }
  const Tensor input = pitched(x);
  const Tensor taps = dense_weight(weight.permute({3, 1, 2, 0}));
  const Tensor biases = dense(bias);
  const Tensor added = pitched(residual);
  const Op op("depthwise_conv2d", {input, taps, biases, added});
  op.require_image(x);
  op.require(x.size(3) == weight.size(0), "the weight ", weight.shape(), " does not fit the channels of ", x.shape());
  op.require_per_channel("bias", bias, x.size(3));
  op.require(!added.defined() || added.shape() == x.shape(), "its residual must be ", x.shape(), ", got ",
             added.shape());
  Tensor out = op.empty(x.shape());
  op.run(kernels::Depthwise{.x = read(input),
                            .weight = read(taps),
                            .bias = read(biases),
                            .residual = read(added),
                            .out = write(out),
                            .gelu = with_gelu && !op.recording()});
  if (op.recording()) {
    op.record(out, DepthwiseBackward{Op::save("input", input), Op::save("weight", taps), Op::target(biases),
                                     Op::target(added)});
  }
  return with_gelu && op.recording() ? gelu(out) : out;
}

}  // namespace

Tensor depthwise_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual) {
  return convolve_channels(x, weight, bias, residual, false);
}

Tensor depthwise_conv2d_gelu(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return convolve_channels(x, weight, bias, {}, true);
}

Tensor depthwise_conv_transpose2d(const Tensor& x, const Tensor& weight, int stride, int padding,
                                  const Tensor& residual) {
  if (weight.rank() != 4 || weight.size(3) != 1) {
    fail("depthwise_conv_transpose2d: needs a [C, height, width, 1] weight, got ", weight.shape());
  }
  const Tensor input = pitched(x);
  const Tensor taps = dense_weight(weight.permute({3, 1, 2, 0}));
  const Tensor added = pitched(residual);
  const Op op("depthwise_conv_transpose2d", {input, taps, added});
  op.require_image(x);
  op.require(x.size(3) == weight.size(0), "the weight ", weight.shape(), " does not fit the channels of ", x.shape());
  op.require(stride > 0 && padding >= 0, "the stride must be positive and the padding not negative");
  const auto length = [&](int axis) { return (x.size(axis) - 1) * stride - 2 * int64_t{padding} + weight.size(axis); };
  op.require(length(1) > 0 && length(2) > 0, "the image ", x.shape(), " is too small for that padding");
  Tensor out = op.empty({x.size(0), length(1), length(2), x.size(3)});
  op.require(!added.defined() || added.shape() == out.shape(), "its residual must be ", out.shape(), ", got ",
             added.shape());
  op.run(kernels::DepthwiseTransposed{read(input), read(taps), stride, padding, read(added), write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), taps = Op::save("weight", taps), added = Op::target(added),
                    stride, padding](Backward& b) {
      if (added.wanted()) b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()), .d_residual = b.add_to(added)});
      if (taps.wanted()) add_tap_gradients(b, taps, b.d_out(), b.value(input), {stride, padding, padding});
      if (input.wanted())
        b.run(kernels::DepthwiseStrided{read(b.d_out()), b.read(taps), stride, padding, b.add_to(input)});
    });
  }
  return out;
}

}  // namespace kinet
