#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/epilogue.h>

#include <algorithm>

namespace kinet {

Shape conv_output_shape(const Op& op, const Shape& x, const Shape& weight, const ConvGeometry& geometry,
                        bool transposed) {
  const auto [stride, pad_y, pad_x, dilation, groups] = geometry;
  op.require(x.rank() == 4 && weight.rank() == 4 && x.numel() > 0 && weight.numel() > 0,
             "needs an [N, H, W, C] image and a weight of four axes, got ", x, " and ", weight);
  op.require(std::min({stride.y, stride.x, dilation.y, dilation.x, groups}) > 0 && std::min(pad_y, pad_x) >= 0,
             "the stride, dilation and groups must be positive, and the padding not negative");
  op.require(weight[0] % groups == 0, "cannot make ", groups, " equal groups of the weight ", weight);
  const int64_t taken = transposed ? weight[0] : weight[3] * groups;
  op.require(x[3] == taken, "the weight ", weight, " takes ", taken, " channels",
             groups > 1 ? text(" in ", groups, " groups") : "", ", but the image is ", x, ". Images are [N, H, W, C].");
  const auto length = [&](int axis, int64_t step, int64_t pad, int64_t spacing) {
    const int64_t span = (weight[axis] - 1) * spacing + 1;
    return transposed ? (x[axis] - 1) * step - 2 * pad + span : (x[axis] + 2 * pad - span + step) / step;
  };
  const Shape out{x[0], length(1, stride.y, pad_y, dilation.y), length(2, stride.x, pad_x, dilation.x),
                  transposed ? weight[3] * groups : weight[0]};
  op.require(out[1] > 0 && out[2] > 0, "the image ", x, " is too small for the weight ", weight);
  return out;
}

kernels::Window window_of(const Shape& weight, const ConvGeometry& geometry) {
  const auto [stride, pad_y, pad_x, dilation, groups] = geometry;
  return {static_cast<int>(weight[1]),
          static_cast<int>(weight[2]),
          stride.y,
          pad_y,
          pad_x,
          stride.x,
          dilation.y,
          dilation.x,
          groups};
}

Target EpilogueBackward::operator()(Backward& b, bool may_leave_bias) const {
  b.pass_on(residual);
  if (kind == ActivationKind::none && (may_leave_bias || !bias.wanted())) return bias;
  b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()),
                                  .before = b.read(before),
                                  .activation = {kind, leak, b.read(slope)},
                                  .d_before = write(kind != ActivationKind::none ? b.d_out() : Tensor()),
                                  .d_bias = write(b.accumulate_into(bias)),
                                  .d_slope = write(b.accumulate_into(slope))});
  return {};
}

Epilogue::Epilogue(const Tensor& bias, const Fused& fused)
    : fused_(fused), bias_(dense_float32(bias)), slope_(dense_float32(fused.activation.slope())) {
  fused_.residual = pitched(fused.residual);
}

std::vector<Tensor> Epilogue::after(std::vector<Tensor> inputs) const {
  inputs.insert(inputs.end(), {bias_, fused_.residual, slope_});
  return inputs;
}

Tensor Epilogue::output(Op& op, const Shape& shape, const Tensor& x, DType operands) {
  const Tensor& residual = fused_.residual;
  op.require_per_channel("bias", bias_, shape[3]);
  op.require_per_channel("slope", slope_, shape[3]);
  op.require(!residual.defined() || residual.shape() == shape, "its residual must be ", shape, ", got ",
             residual.shape());
  Tensor out = op.output(shape, fused_.type.value_or((residual.defined() ? residual : x).dtype()), fused_.into);
  // The activation saves its input: the output may be overwritten, and a negative slope hides the sign.
  if (op.recording() && fused_.activation.kind() != ActivationKind::none)
    before_ = op.result(shape, is_half(operands) ? out.dtype() : operands);
  return out;
}

EpilogueTensors Epilogue::tensors() const {
  return {bias_, fused_.residual, fused_.activation.kind(), fused_.activation.leak(), slope_, before_};
}

EpilogueBackward Epilogue::backward() const {
  return {Op::target(bias_),        Op::target(fused_.residual), fused_.activation.kind(),
          fused_.activation.leak(), Op::save("slope", slope_),   Op::save("activation's input", before_)};
}

void Epilogue::recompute(const Op& op, const Tensor& out) const {
  if (!before_.defined() || fused_.into.defined()) return;
  op.recompute(out, before_, [saved = backward()](const Recomputation& again, const Tensor& values) {
    again.run(kernels::ApplyEpilogue{
        again.read(saved.before), {.activation = {saved.kind, saved.leak, again.read(saved.slope)}}, write(values)});
  });
}

}  // namespace kinet
