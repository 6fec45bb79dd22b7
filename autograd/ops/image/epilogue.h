#pragma once

#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/image/conv.h>
#include <kinet/kernels/conv.h>

// What the convolutions share: their geometry, their bias and `Fused`.
namespace kinet {

/// Checks that the image and the weight fit each other, and gives the shape of the result.
Shape conv_output_shape(const Op& op, const Shape& x, const Shape& weight, const ConvGeometry& geometry,
                        bool transposed = false);
kernels::Window window_of(const Shape& weight, const ConvGeometry& geometry);

/// `fused` with the tuner's stand-ins for the tensors that the op may overwrite.
inline Fused with_tensors(Fused fused, const Tensor& residual, const Tensor& into) {
  fused.residual = residual;
  fused.into = into;
  return fused;
}

/// The tensors of a `kernels::Epilogue`. Each may be left out.
struct EpilogueTensors {
  Tensor bias, residual;
  ActivationKind kind = ActivationKind::none;
  float leak = 0;
  Tensor slope, before;

  kernels::Epilogue arguments() const { return {read(bias), read(residual), {kind, leak, read(slope)}, write(before)}; }
};

struct EpilogueBackward {
  Target bias, residual;
  ActivationKind kind;
  float leak;
  Saved slope, before;

  /// Takes `d_out()` back through the activation, in place, and delivers the epilogue's gradients. If the bias's would
  /// need a kernel of its own and `may_leave_bias`, it returns that target for the weight's kernel.
  Target operator()(Backward& b, bool may_leave_bias = false) const;
};

class Epilogue {
 public:
  Epilogue(const Tensor& bias, const Fused& fused);

  /// `inputs`, and this epilogue's own.
  std::vector<Tensor> after(std::vector<Tensor> inputs) const;
  /// Checks that it fits a result of `shape`, and gives the tensor for that. `x` is the input as it was given, and
  /// `operands` the type in which the kernel gets it.
  Tensor output(Op& op, const Shape& shape, const Tensor& x, DType operands);
  EpilogueTensors tensors() const;
  EpilogueBackward backward() const;
  /// Once the op is recorded: since the activation's input is saved, its result can be recomputed.
  void recompute(const Op& op, const Tensor& out) const;

 private:
  Fused fused_;
  Tensor bias_, slope_, before_;
};

}  // namespace kinet
