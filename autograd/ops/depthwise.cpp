#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/depthwise.h>
#include <kinet/kernels/depthwise.h>
#include <kinet/kernels/epilogue.h>
#include <kinet/kernels/reduce.h>

namespace kinet {
namespace {

struct DepthwiseBackward {
  Saved x, taps;
  Target bias, residual;

  void operator()(Backward& b) const {
    if (bias.wanted() || residual.wanted()) {
      b.run(kernels::EpilogueBackward{
          .d_out = read(b.d_out()), .d_residual = b.add_to(residual), .d_bias = b.add_to(bias)});
    }
    if (taps.wanted()) {
      const Tensor by_row = b.empty(taps.shape().with(0, x.shape()[0] * x.shape()[1]));
      b.run(kernels::DepthwiseRowGradients{.x = b.read(x), .d_out = read(b.d_out()), .out = write(by_row)});
      b.run(kernels::Sum{.x = read(by_row), .out = b.add_to(taps), .accumulate = true});
    }
    if (x.wanted()) {
      const Tensor d_x = b.gradient(x);
      b.run(kernels::Depthwise{
          .x = read(b.d_out()), .weight = b.read(taps), .flipped = true, .residual = read(d_x), .out = write(d_x)});
    }
  }
};

}  // namespace

Tensor depthwise_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual) {
  if (weight.rank() != 4 || weight.size(3) != 1 || weight.size(1) % 2 == 0 || weight.size(2) % 2 == 0) {
    fail("depthwise_conv2d: needs a [C, height, width, 1] weight with odd sides, got ", weight.shape());
  }
  const Tensor input = pitched(x);
  const Tensor taps = dense(weight.permute({3, 1, 2, 0}));
  const Tensor biases = dense(bias);
  const Tensor added = pitched(residual);
  const Op op("depthwise_conv2d", {input, taps, biases, added});
  op.require_image(x);
  op.require(x.size(3) == weight.size(0), "the weight ", weight.shape(), " does not fit the channels of ", x.shape());
  op.require_per_channel("bias", bias, x.size(3));
  op.require(!added.defined() || added.shape() == x.shape(), "its residual must be ", x.shape(), ", got ",
             added.shape());
  Tensor out = op.empty(x.shape());
  op.run(kernels::Depthwise{
      .x = read(input), .weight = read(taps), .bias = read(biases), .residual = read(added), .out = write(out)});
  if (op.recording()) {
    op.record(out, DepthwiseBackward{Op::save("input", input), Op::save("weight", taps), Op::target(biases),
                                     Op::target(added)});
  }
  return out;
}

}  // namespace kinet
