#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/epilogue.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/ops/image/working_copy.h>
#include <kinet/autograd/profiler.h>

namespace kinet {
namespace {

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

Shape checked_output_shape(const Op& op, const Shape& x, const Shape& weight, const ConvGeometry& geometry,
                           bool transposed) {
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
  return out;
}

// `swapped` says that the result's channels are the weight's last axis.
kernels::ConvOperands operands_of(const Tensor& x, const Tensor& weight, bool swapped, const kernels::Window& window,
                                  const kernels::Epilogue& epilogue, const Tensor& out, bool training) {
  if (is_half(x.dtype()) && x.device().is_cuda())
    return {read(x), nullptr, window, epilogue, write(out), {}, read(working_copy(weight, x.dtype(), swapped))};
  return {read(x), read(weight), window, epilogue, write(out), forms_of(weight, training)};
}

template <class Direction>
struct ConvBackward {
  kernels::Window window;
  int64_t products;
  DType type;
  bool fused;
  std::array<Target, 2> sources;  // The second is mostly left out.
  std::array<Saved, 2> values;
  Saved weight;
  EpilogueGradients epilogue;

  void operator()(Backward& b) const {
    const auto [gradient, bias] = epilogue(b, weight.wanted() && !Direction::transposed);
    const Tensor d_sums = is_half(type) ? operand(gradient, type) : to_float32(gradient);
    if (weight.wanted()) {
      const Tensor input = b.value(values[0]);
      Profiler::count_products(products);
      b.run(kernels::ConvWeightGradient{.wide = read(Direction::transposed ? d_sums : input),
                                        .narrow = read(Direction::transposed ? input : d_sums),
                                        .window = window,
                                        .d_weight = b.add_to(weight),
                                        .d_bias = b.add_to(bias),
                                        .more_wide = b.read(values[1])});
    }
    if (!sources[0].wanted()) return;
    Profiler::count_products(products);
    if (sources[1].wanted() || (fused && !sources[0].gradient->activation.expired())) return add_by_outlets(b, d_sums);
    const auto [d_x, fresh] = b.claim(sources[0]);
    b.run(typename Direction::DataGradient{operands_of(d_sums, b.value(weight), !Direction::transposed, window,
                                                       {.residual = read(fresh ? Tensor() : d_x)}, d_x, true)});
  }

  void add_by_outlets(Backward& b, const Tensor& d_sums) const {
    kernels::ConvOperands operands = operands_of(d_sums, b.value(weight), !Direction::transposed, window, {}, {}, true);
    for (size_t i = 0; i < sources.size() && sources[i].wanted(); ++i)
      operands.extras.outlets[i] = outlet_for(b, sources[i]);
    operands.out = operands.extras.outlets[0].d_x;
    operands.out.data = nullptr;
    operands.out.channels = operands.rounded.batch;
    b.run(typename Direction::DataGradient{operands});
  }
};

template <class Direction>
Tensor convolve(std::vector<Tensor> sources, const Tensor& weight, FusedEpilogue epilogue, const ConvGeometry& geometry,
                SourceLine where) {
  const Tensor x = sources[0];
  const DType type = x.defined() ? operand_type(x) : DType::float32;
  for (Tensor& source : sources) source = operand(source, type);
  const Tensor filters = is_half(type) ? copyable_weight(weight) : dense_weight(weight);
  std::vector<Tensor> inputs = sources;
  inputs.push_back(filters);
  Op op(Direction::name, epilogue.after(std::move(inputs)), where);
  Shape joined = x.shape();
  for (size_t i = 1; i < sources.size(); ++i) {
    op.require(sources[i].shape().with_channels(joined[-1]) == joined, x.shape(), " and ", sources[i].shape(),
               " may differ in their channels only");
    joined[-1] = round_up<int64_t>(joined[-1], kernels::octet_size) + sources[i].size(-1);
  }
  Tensor out =
      epilogue.output(op, checked_output_shape(op, joined, weight.shape(), geometry, Direction::transposed), x, type);
  const kernels::Window window{static_cast<int>(weight.size(1)), static_cast<int>(weight.size(2)), geometry.stride,
                               geometry.pad_y, geometry.pad_x};
  const Tensor& narrow = Direction::transposed ? x : out;
  const int64_t products = narrow.numel() / narrow.size(3) * weight.numel();
  Profiler::count_products(products);
  kernels::ConvOperands operands =
      operands_of(sources[0], filters, Direction::transposed, window, epilogue.arguments(), out, op.recording());
  for (size_t i = 1; i < sources.size(); ++i) operands.extras.more[i - 1] = read(sources[i]);
  operands.extras.tail = epilogue.tail().arguments(op, out.shape());
  op.run(typename Direction::Kernel{operands});
  if (!op.recording()) return out;
  sources.resize(2);
  const bool overwrites = out.storage()->gradient() != nullptr;
  const auto saved = [&](const Tensor& source) { return Op::save_if(needs_grad(filters), "input", source); };
  const EpilogueGradients gradients = epilogue.gradients(out);
  op.record(out, ConvBackward<Direction>{window,
                                         products,
                                         type,
                                         fuses(x) && is_half(type),
                                         {Op::target(sources[0]), Op::target(sources[1])},
                                         {saved(sources[0]), saved(sources[1])},
                                         Op::save("weight", filters),
                                         gradients});
  if (!overwrites) gradients.offer_activation(out);
  epilogue.recompute(op, out);
  return out;
}

}  // namespace

Activation Activation::prelu(Tensor slope) {
  Activation activation(slope.defined() ? ActivationKind::prelu : ActivationKind::none, 0);
  activation.slope_ = std::move(slope);
  return activation;
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
              const Fused& fused, SourceLine where) {
  return convolve<Forward>({x}, weight, {bias, fused}, geometry, where);
}

Tensor convolve_sources(const std::vector<Tensor>& sources, const Tensor& weight, const Tensor& bias,
                        const ConvGeometry& geometry, const Fused& fused, const Tail& tail) {
  return convolve<Forward>(sources, weight, {bias, fused, tail}, geometry, {});
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                        const Fused& fused, SourceLine where) {
  return convolve<Transposed>({x}, weight, {bias, fused}, geometry, where);
}

Tensor prelu(const Tensor& x, const Tensor& slope) {
  const Tensor input = pitched(x);
  const Tensor slopes = dense_float32(slope);
  const Op op("prelu", {input, slopes});
  op.require(slopes.defined(), "its slope holds nothing");
  op.require_per_channel("slope", slopes, x.size(-1));
  Tensor out = op.result(x.shape(), x.dtype());
  op.run(kernels::ApplyEpilogue{
      .x = read(input), .epilogue = {.activation = {ActivationKind::prelu, 0, read(slopes)}}, .out = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), slopes = Op::save("slope", slopes)](Backward& b) {
      b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()),
                                      .before = b.read(input),
                                      .activation = {ActivationKind::prelu, 0, b.read(slopes)},
                                      .d_residual = b.add_once_to(input),
                                      .d_slope = b.add_to(slopes)});
    });
  }
  return out;
}

}  // namespace kinet
