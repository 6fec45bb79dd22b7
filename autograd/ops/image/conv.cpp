#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/depthwise.h>
#include <kinet/autograd/ops/image/epilogue.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/profiler.h>

#include <algorithm>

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

// `swapped` says that the result's channels are the weight's last axis.
kernels::ConvOperands operands_of(const Tensor& x, const Tensor& weight, bool swapped, const kernels::Window& window,
                                  const kernels::Epilogue& epilogue, const Tensor& out, bool training) {
  if (is_half(x.dtype()) && x.device().is_cuda())
    return {read(x), nullptr, window, epilogue, write(out), {}, read(working_copy(weight, x.dtype(), swapped))};
  return {read(x), read(weight), window, epilogue, write(out), packing_of(weight, training)};
}

template <class Direction>
struct ConvBackward {
  kernels::Window window;
  int64_t products;
  DType type;
  Target source;
  Saved x, weight;
  EpilogueBackward epilogue;

  void operator()(Backward& b) const {
    const Target bias = epilogue(b, weight.wanted() && !Direction::transposed);
    const Tensor d_sums = operand(b.d_out(), type);
    if (weight.wanted()) {
      const Tensor input = b.value(x);
      Profiler::count_products(products);
      b.run(kernels::ConvWeightGradient{.input = read(Direction::transposed ? d_sums : input),
                                        .output = read(Direction::transposed ? input : d_sums),
                                        .window = window,
                                        .d_weight = write(b.accumulate_into(weight)),
                                        .d_bias = write(b.accumulate_into(bias))});
    }
    if (!source.wanted()) return;
    Profiler::count_products(products);
    const auto [d_x, fresh] = b.write_or_accumulate(source);
    b.run(typename Direction::DataGradient{operands_of(d_sums, b.value(weight), !Direction::transposed, window,
                                                       {.residual = read(fresh ? Tensor() : d_x)}, d_x, true)});
  }
};

// On a GPU, the other convolutions go to cuDNN in float32.
bool runs_on_tensor_cores(const ConvGeometry& geometry) {
  return geometry.groups == 1 && geometry.dilation == 1 && geometry.stride.y == geometry.stride.x;
}

/// Several sources are for 16-bit inference alone, with a weight that is `spaced_for` them.
template <class Direction>
Tensor convolve(std::vector<Tensor> sources, const Tensor& weight, Epilogue epilogue, const ConvGeometry& geometry) {
  const Tensor x = sources[0];
  const DType type = x.defined() && runs_on_tensor_cores(geometry) ? operand_type(x) : DType::float32;
  for (Tensor& source : sources) source = operand(source, type);
  const Tensor filters = is_half(type) ? copyable_weight(weight) : dense_weight(weight);
  std::vector<Tensor> inputs = sources;
  inputs.push_back(filters);
  Op op(Direction::name, epilogue.after(std::move(inputs)));
  Shape shape = x.shape();
  for (size_t i = 1; i < sources.size(); ++i)
    shape[-1] = round_up<int64_t>(shape[-1], kernels::vec8_size) + sources[i].size(-1);
  Tensor out =
      epilogue.output(op, conv_output_shape(op, shape, weight.shape(), geometry, Direction::transposed), x, type);

  const kernels::Window window = window_of(weight.shape(), geometry);
  const Tensor& positions = Direction::transposed ? x : out;
  const int64_t products = positions.numel() / positions.size(3) * weight.numel();
  Profiler::count_products(products);
  kernels::ConvOperands operands =
      operands_of(sources[0], filters, Direction::transposed, window, epilogue.arguments(), out, op.recording());
  for (size_t i = 1; i < sources.size(); ++i) operands.more[i - 1] = read(sources[i]);
  op.run(typename Direction::Kernel{operands});

  if (!op.recording()) return out;
  op.record(out, ConvBackward<Direction>{window, products, type, Op::target(sources[0]),
                                         Op::save_if(needs_grad(filters), "input", sources[0]),
                                         Op::save("weight", filters), epilogue.backward()});
  epilogue.recompute(op, out);
  return out;
}

/// The weight with each source's channels starting at a multiple of eight.
Tensor spaced_for(const std::vector<Tensor>& sources, const Tensor& weight) {
  using kernels::vec8_size;
  if (std::all_of(sources.begin(), sources.end() - 1, [](const Tensor& x) { return x.size(3) % vec8_size == 0; }))
    return weight;
  const auto& [shape, strides, offset] = weight.layout();
  WeightCache::Key key{WeightCache::Form::spaced,
                       {offset, shape[0], shape[1], shape[2], strides[0], strides[1], strides[2], strides[3]}};
  int64_t total = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    key.variant.at(8 + i) = sources[i].size(3);
    total = round_up<int64_t>(total, vec8_size) + sources[i].size(3);
  }
  return *weight.storage()->cache().get(key, [&] {
    const Tensor spaced = zeros(weight.shape().with_channels(total), weight.stream());
    int64_t from = 0;
    int64_t to = 0;
    for (const Tensor& x : sources) {
      assign(spaced.channels(to, to + x.size(3)), weight.channels(from, from + x.size(3)));
      from += x.size(3);
      to += round_up<int64_t>(x.size(3), vec8_size);
    }
    return std::make_shared<Tensor>(spaced);
  });
}

Tensor joined(const Cat& x) { return x.parts.size() == 1 ? x.parts[0] : concat_activations(x.parts); }

bool can_read_in_place(const Tensor& x) {
  return x.dtype() == activation_type(x.stream()) && x.layout().pitch().value_or(1) % kernels::vec8_size == 0 &&
         kernels::is_aligned(x.read_bytes());
}

// `depthwise_conv2d` has faster kernels, for a window that keeps the size.
bool fits_depthwise_kernel(const Tensor& x, const Tensor& weight, const ConvGeometry& geometry, const Fused& fused) {
  const auto [stride, pad_y, pad_x, dilation, groups] = geometry;
  return groups > 1 && x.rank() == 4 && x.size(3) == groups && stride == 1 && dilation == 1 &&
         weight.shape() == Shape{groups, 2 * pad_y + 1, 2 * pad_x + 1, 1} &&
         fused.activation.kind() == ActivationKind::none && !fused.residual.defined() && !fused.into.defined() &&
         !fused.type;
}

}  // namespace

Activation Activation::prelu(Tensor slope) {
  Activation activation(slope.defined() ? ActivationKind::prelu : ActivationKind::none, 0);
  activation.slope_ = std::move(slope);
  return activation;
}

Cat cat(const std::vector<Cat>& images, SourceLine where) {
  const CalledFrom line(where);
  std::vector<Tensor> parts;
  for (const Cat& image : images) parts.insert(parts.end(), image.parts.begin(), image.parts.end());
  const auto fits = [&](const Tensor& x) {
    return fuses(x) && !needs_grad(x) && x.rank() == 4 &&
           x.shape().with_channels(0) == parts[0].shape().with_channels(0);
  };
  if (parts.empty() || !std::all_of(parts.begin(), parts.end(), fits)) return concat_activations(parts);
  // Each run of the parts that a kernel cannot read is joined into one.
  Cat sources = Tensor();
  sources.parts.clear();
  for (auto first = parts.begin(); first != parts.end();) {
    const auto end = std::max(std::find_if(first, parts.end(), can_read_in_place), first + 1);
    sources.parts.push_back(can_read_in_place(*first) ? *first : concat_activations({first, end}));
    first = end;
  }
  return sources.parts.size() <= kernels::ConvOperands::most_sources ? sources : concat_activations(sources.parts);
}

Tensor conv2d(const Cat& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry, const Fused& fused,
              SourceLine where) {
  const CalledFrom line(where);
  const auto composed = [&] {
    const Tensor image = joined(x);
    return fits_depthwise_kernel(image, weight, geometry, fused)
               ? depthwise_conv2d(image, weight, bias)
               : convolve<Forward>({image}, weight, {bias, fused}, geometry);
  };
  if (x.parts.size() == 1) return composed();
  std::vector<Tensor> inputs = x.parts;
  inputs.insert(inputs.end(), {weight, bias, fused.residual, fused.activation.slope(), fused.into});
  if (!fuses(inputs[0]) || any_needs_grad(inputs) || weight.rank() != 4 || weight.size(3) != x.channels() ||
      !runs_on_tensor_cores(geometry))
    return composed();
  const auto in_place = [&] {
    return convolve<Forward>(x.parts, spaced_for(x.parts, weight), {bias, fused}, geometry);
  };
  return validate_fused("convolution", inputs, in_place, composed);
}

Tensor conv_transpose2d(const Cat& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                        const Fused& fused, SourceLine where) {
  const CalledFrom line(where);
  return convolve<Transposed>({joined(x)}, weight, {bias, fused}, geometry);
}

// It is a 1x1 convolution, which keeps its packed weight and has the epilogue.
Tensor linear(const Cat& input, const Tensor& weight, const Tensor& bias, const Fused& fused, SourceLine where) {
  const CalledFrom line(where);
  const Tensor& x = input.parts[0];
  if (weight.rank() != 2 || x.rank() == 0 || input.channels() != weight.size(1))
    fail("linear: the weight ", weight.shape(), " does not take the last axis of ", x.shape());
  const Tensor filters = weight.reshape({weight.size(0), 1, 1, weight.size(1)});
  if (x.rank() == 4) return conv2d(input, filters, bias, {}, fused);
  const Shape shape = x.shape().with(-1, weight.size(0));
  const Shape row{1, 1, -1, shape[-1]};
  Fused in_a_row = fused;
  for (const Tensor& given : {fused.residual, fused.into}) {
    if (given.defined() && given.shape() != shape) fail("linear: its result is ", shape, ", not ", given.shape());
  }
  if (fused.residual.defined()) in_a_row.residual = reshape(fused.residual, row);
  if (fused.into.defined()) in_a_row.into = fused.into.reshape(row);
  return conv2d(reshape(x, row.with(-1, x.size(-1))), filters, bias, {}, in_a_row).reshape(shape);
}

Tensor prelu(const Traced& x, const Tensor& slope) {
  const CalledFrom line(x.where);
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
                                      .d_residual = write(b.write_or_accumulate(input)),
                                      .d_slope = write(b.accumulate_into(slopes))});
    });
  }
  return out;
}

}  // namespace kinet
