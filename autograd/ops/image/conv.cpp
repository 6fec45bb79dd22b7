#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/conv_forms.h>
#include <kinet/autograd/ops/image/depthwise.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tuner.h>

#include <algorithm>

namespace kinet {
namespace {

struct ConvBackward {
  bool transposed;
  kernels::Window window;
  int64_t products;
  DType type;
  Target source;
  Saved x, weight;
  EpilogueBackward epilogue;

  void operator()(Backward& b) const {
    const Target bias = epilogue(b, weight.wanted() && !transposed);
    const Tensor d_sums = operand(b.d_out(), type);
    if (weight.wanted()) {
      const Tensor input = b.value(x);
      Profiler::count_products(products);
      const Tensor d_weight = b.accumulate_into(weight);
      run_weight_gradient(b, window, transposed ? d_sums : input, transposed ? input : d_sums, d_weight,
                          b.accumulate_into(bias));
    }
    if (!source.wanted()) return;
    Profiler::count_products(products);
    const auto [d_x, fresh] = b.write_or_accumulate(source);
    run_conv(b, {!transposed, window, {d_sums}, b.value(weight), {.residual = fresh ? Tensor() : d_x}, d_x, true});
  }
};

// On a GPU, the other convolutions go to cuDNN in float32.
bool runs_on_tensor_cores(const ConvGeometry& geometry) {
  return geometry.groups == 1 && geometry.dilation == 1 && geometry.stride.y == geometry.stride.x;
}

/// Several sources are for inference alone.
Tensor convolve(bool transposed, std::vector<Tensor> sources, const Tensor& weight, Epilogue epilogue,
                const ConvGeometry& geometry) {
  const Tensor x = sources[0];
  const DType type = x.defined() && runs_on_tensor_cores(geometry) ? operand_type(x) : DType::float32;
  for (Tensor& source : sources) source = operand(source, type);
  const Tensor filters = is_half(type) ? copyable_weight(weight) : dense_weight(weight);
  std::vector<Tensor> inputs = sources;
  inputs.push_back(filters);
  Op op(transposed ? "conv_transpose2d" : "conv2d", epilogue.after(std::move(inputs)));
  Shape shape = x.shape();
  for (size_t i = 1; i < sources.size(); ++i) shape[-1] += sources[i].size(-1);
  Tensor out = epilogue.output(op, conv_output_shape(op, shape, weight.shape(), geometry, transposed), x, type);

  const kernels::Window window = window_of(weight.shape(), geometry);
  const Tensor& positions = transposed ? x : out;
  const int64_t products = positions.numel() / positions.size(3) * weight.numel();
  Profiler::count_products(products);
  run_conv(op, {transposed, window, sources, filters, epilogue.tensors(), out, op.recording()});

  if (!op.recording()) return out;
  op.record(out, ConvBackward{transposed, window, products, type, Op::target(sources[0]),
                              Op::save_if(needs_grad(filters), "input", sources[0]), Op::save("weight", filters),
                              epilogue.backward()});
  epilogue.recompute(op, out);
  return out;
}

Tensor joined(const Cat& x) { return x.parts.size() == 1 ? x.parts[0] : concat_activations(x.parts); }

bool can_read_in_place(const Tensor& x) {
  if (!x.device().is_cuda()) return x.layout().pitch() && x.size(3) >= 16;  // Fewer would waste most of a vector.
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
    return fuses_on_its_device(x) && !needs_grad(x) && x.rank() == 4 &&
           x.shape().with_channels(0) == parts[0].shape().with_channels(0);
  };
  if (parts.empty() || !std::all_of(parts.begin(), parts.end(), fits)) return concat_activations(parts);
  // Each run of the parts that a kernel cannot read is joined into one.
  Cat sources = Cat::of({});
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
  const auto composed = [&](const Cat& parts, const Fused& epilogue) {
    const Tensor image = joined(parts);
    return fits_depthwise_kernel(image, weight, geometry, epilogue)
               ? depthwise_conv2d(image, weight, bias)
               : convolve(false, {image}, weight, {bias, epilogue}, geometry);
  };
  if (x.parts.size() == 1) return composed(x, fused);
  std::vector<Tensor> inputs = x.parts;
  inputs.insert(inputs.end(), {weight, fused.residual, fused.into});
  if (!fuses_on_its_device(inputs[0]) || any_needs_grad(inputs) || any_needs_grad({bias, fused.activation.slope()}) ||
      weight.rank() != 4 || weight.size(3) != x.channels() || !runs_on_tensor_cores(geometry))
    return composed(x, fused);
  // Once the parts are joined, cuDNN can compete too.
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    const std::vector<Tensor> parts(in.begin(), in.end() - 3);
    const Fused epilogue = with_tensors(fused, in[in.size() - 2], in.back());
    return std::vector{form == 0 ? convolve(false, parts, weight, {bias, epilogue}, geometry)
                                 : composed(Cat::of(parts), epilogue)};
  };
  return run_tuned(text("parts of a convolution with stride ", geometry.stride.y), inputs,
                   {{"in place", "joined"}, run})[0];
}

Tensor conv_transpose2d(const Cat& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                        const Fused& fused, SourceLine where) {
  const CalledFrom line(where);
  return convolve(true, {joined(x)}, weight, {bias, fused}, geometry);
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
