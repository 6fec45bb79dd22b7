#pragma once

#include <kinet/autograd/op.h>
#include <kinet/kernels/elementwise.h>

namespace kinet {

/// A `kernels::Map` over tensors, which are broadcast to the shape that it runs at.
struct Expression {
  kernels::Formula formula;
  Tensor a;
  Tensor b;
  Tensor c;
  float p = 0;
  float q = 0;
};

/// out = expression, or out += it.
void evaluate(const OpHalf& op, const Expression& expression, const Tensor& out, bool accumulate = false);

/// Adds `expression`, which has the shape `at`, to the gradient of `input`, summed over the axes along which the input
/// was broadcast. The input must want a gradient.
void add_gradient(Backward& b, const Target& input, const Shape& at, const Expression& expression);

}  // namespace kinet
