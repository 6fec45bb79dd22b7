#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/epilogue.h>

namespace kinet {

Tensor EpilogueGradients::operator()(Backward& b) const {
  const Tensor slopes = b.value(slope);
  Tensor d_sums = slopes.defined() ? b.empty(b.d_out().shape()) : b.d_out();
  if (slopes.defined() || bias.wanted() || residual.wanted()) {
    b.run(kernels::EpilogueBackward{.d_out = read(b.d_out()),
                                    .before = b.read(before),
                                    .slope = read(slopes),
                                    .d_before = write(slopes.defined() ? d_sums : Tensor()),
                                    .d_residual = b.add_to(residual),
                                    .d_bias = b.add_to(bias),
                                    .d_slope = b.add_to(slope)});
  }
  return d_sums;
}

FusedEpilogue::FusedEpilogue(const Tensor& bias, const Fused& fused)
    : bias_(dense(bias)),
      residual_(pitched(fused.residual)),
      slope_(dense(fused.activation.slope())),
      into_(fused.into) {}

std::vector<Tensor> FusedEpilogue::after(std::vector<Tensor> inputs) const {
  inputs.insert(inputs.end(), {bias_, residual_, slope_});
  return inputs;
}

Tensor FusedEpilogue::output(Op& op, const Shape& shape) {
  op.require_per_channel("bias", bias_, shape[3]);
  op.require_per_channel("slope", slope_, shape[3]);
  op.require(!residual_.defined() || residual_.shape() == shape, "its residual must be ", shape, ", got ",
             residual_.shape());
  Tensor out = op.output(shape, into_);
  // The activation keeps its input: the output may be overwritten, and a negative slope hides the sign.
  if (op.recording() && slope_.defined()) before_ = op.empty(shape);
  return out;
}

kernels::Epilogue FusedEpilogue::arguments() const {
  return {.bias = read(bias_), .residual = read(residual_), .slope = read(slope_), .before = write(before_)};
}

EpilogueGradients FusedEpilogue::gradients() const {
  return {Op::target(bias_), Op::target(residual_), Op::save("slope", slope_), Op::save("activation's input", before_)};
}

}  // namespace kinet
