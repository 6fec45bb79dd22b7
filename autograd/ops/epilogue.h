#pragma once

#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/conv.h>
#include <kinet/kernels/epilogue.h>

// What the ops that take a bias and `Fused` share.
namespace kinet {

struct EpilogueGradients {
  Target bias, residual;
  Saved slope, before;

  /// Adds the gradients of the bias, the residual and the slope. Returns that of the convolution's own result.
  Tensor operator()(Backward& b) const;
};

class FusedEpilogue {
 public:
  FusedEpilogue(const Tensor& bias, const Fused& fused);

  /// `inputs`, and this epilogue's own.
  std::vector<Tensor> after(std::vector<Tensor> inputs) const;
  /// Checks that it fits a result of `shape`, and gives the tensor for that.
  Tensor output(Op& op, const Shape& shape);
  kernels::Epilogue arguments() const;
  EpilogueGradients gradients() const;

 private:
  Tensor bias_, residual_, slope_, into_, before_;
};

}  // namespace kinet
