#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/conv.h>
#include <kinet/autograd/ops/copy.h>
#include <kinet/kernels/conv.h>

namespace kinet {
namespace {

struct ConvInputs {
  Tensor x, weight, bias, residual, slope;
};

struct Forward {
  using Kernel = kernels::Conv;
  using DataGradient = kernels::ConvTransposed;
  static constexpr const char* name = "conv2d";
  static constexpr bool transposed = false;
};

struct Transposed {
  using Kernel = kernels::ConvTransposed;
  using DataGradient = kernels::Conv;
  static constexpr const char* name = "conv_transpose2d";
  static constexpr bool transposed = true;
};

Shape checked_output_shape(const Op& op, const ConvInputs& in, const ConvGeometry& geometry, bool transposed) {
  const Shape& x = in.x.shape();
  const Shape& weight = in.weight.shape();
  op.require(x.rank() == 4 && weight.rank() == 4 && x.numel() > 0 && weight.numel() > 0,
             "needs an [N, H, W, C] image and a weight of four axes, got ", x, " and ", weight);
  op.require(x[3] == weight[transposed ? 0 : 3], "the weight ", weight, " takes ", weight[transposed ? 0 : 3],
             " channels, but the image is ", x, ". Images are [N, H, W, C].");
  op.require(geometry.stride > 0 && geometry.pad_y >= 0 && geometry.pad_x >= 0,
             "the stride must be positive and the padding not negative");
  const auto length = [&](int axis, int64_t pad) {
    if (transposed) return (x[axis] - 1) * geometry.stride - 2 * pad + weight[axis];
    return (x[axis] + 2 * pad - weight[axis] + geometry.stride) / geometry.stride;
  };
  const Shape out{x[0], length(1, geometry.pad_y), length(2, geometry.pad_x), weight[transposed ? 3 : 0]};
  op.require(out[1] > 0 && out[2] > 0, "the image ", x, " is too small for the weight ", weight);
  op.require_per_channel("bias", in.bias, out[3]);
  op.require_per_channel("slope", in.slope, out[3]);
  op.require(!in.residual.defined() || in.residual.shape() == out, "its residual must be ", out, ", got ",
             in.residual.shape());
  return out;
}

template <class Direction>
struct ConvBackward {
  kernels::Window window;
  Target x, weight, bias, residual;
  Saved x_value, weight_value, slope, before;

  void operator()(Backward& b) const {
    const Tensor slopes = b.value(slope);
    const Tensor d_sums = slopes.defined() ? b.empty(b.d_out().shape()) : b.d_out();
    if (slopes.defined() || bias.wanted() || residual.wanted()) {
      b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()),
                                      .before = b.read(before),
                                      .slope = read(slopes),
                                      .d_before = write(slopes.defined() ? d_sums : Tensor()),
                                      .d_residual = b.add_to(residual),
                                      .d_bias = b.add_to(bias),
                                      .d_slope = b.add_to(slope)});
    }
    if (weight.wanted()) {
      const Tensor input = b.value(x_value);
      b.run(kernels::ConvWeightGradient{.wide = read(Direction::transposed ? d_sums : input),
                                        .narrow = read(Direction::transposed ? input : d_sums),
                                        .window = window,
                                        .d_weight = b.add_to(weight)});
    }
    if (x.wanted()) {
      const Tensor d_x = b.gradient(x);
      b.run(typename Direction::DataGradient{.x = read(d_sums),
                                             .weight = b.read(weight_value),
                                             .window = window,
                                             .epilogue = {.residual = read(d_x)},
                                             .out = write(d_x)});
    }
  }
};

template <class Direction>
Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                const Fused& fused, SourceLine where) {
  const ConvInputs in{pitched(x), dense(weight), dense(bias), pitched(fused.residual), dense(fused.activation.slope())};
  Op op(Direction::name, {in.x, in.weight, in.bias, in.residual, in.slope}, where);
  Tensor out = op.output(checked_output_shape(op, in, geometry, Direction::transposed), fused.into);
  const kernels::Window window{static_cast<int>(weight.size(1)), static_cast<int>(weight.size(2)), geometry.stride,
                               geometry.pad_y, geometry.pad_x};
  // The activation keeps its input: the output may be overwritten, and a negative slope hides the sign.
  const Tensor before = op.recording() && in.slope.defined() ? op.empty(out.shape()) : Tensor();
  op.run(typename Direction::Kernel{.x = read(in.x),
                                    .weight = read(in.weight),
                                    .window = window,
                                    .epilogue = {.bias = read(in.bias),
                                                 .residual = read(in.residual),
                                                 .slope = read(in.slope),
                                                 .before = write(before)},
                                    .out = write(out)});
  if (op.recording()) {
    op.record(out, ConvBackward<Direction>{.window = window,
                                           .x = Op::target(in.x),
                                           .weight = Op::target(in.weight),
                                           .bias = Op::target(in.bias),
                                           .residual = Op::target(in.residual),
                                           .x_value = Op::save_if(needs_grad(in.weight), "input", in.x),
                                           .weight_value = Op::save("weight", in.weight),
                                           .slope = Op::save("slope", in.slope),
                                           .before = Op::save("activation's input", before)});
  }
  return out;
}

}  // namespace

Activation Activation::prelu(Tensor slope) {
  Activation activation;
  activation.slope_ = std::move(slope);
  return activation;
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
              const Fused& fused, SourceLine where) {
  return convolve<Forward>(x, weight, bias, geometry, fused, where);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                        const Fused& fused, SourceLine where) {
  return convolve<Transposed>(x, weight, bias, geometry, fused, where);
}

Tensor prelu(const Tensor& x, const Tensor& slope) {
  const Tensor input = pitched(x);
  const Tensor slopes = dense(slope);
  const Op op("prelu", {input, slopes});
  op.require(slopes.defined(), "its slope holds nothing");
  op.require_per_channel("slope", slopes, x.size(-1));
  Tensor out = op.empty(x.shape());
  op.run(kernels::ApplyEpilogue{.x = read(input), .epilogue = {.slope = read(slopes)}, .out = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), slopes = Op::save("slope", slopes)](Backward& b) {
      b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()),
                                      .before = b.read(input),
                                      .slope = b.read(slopes),
                                      .d_residual = b.add_to(input),
                                      .d_slope = b.add_to(slopes)});
    });
  }
  return out;
}

}  // namespace kinet
