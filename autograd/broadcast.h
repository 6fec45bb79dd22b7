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

/// The type of the operands with the most axes, or float32 if they differ. So a float32 scale for each channel leaves
/// an image in 16 bits, and a float32 flow stays float32 when something is added to it.
DType result_type(const Expression& expression);

/// Copies between any two types. `from` is broadcast.
void convert(const OpHalf& op, const Tensor& from, const Tensor& to);

/// out = expression, or out += it.
void evaluate(const OpHalf& op, const Expression& expression, const Tensor& out, bool accumulate = false);

/// Adds `expression`, which has the shape `at`, to the gradient of `input`, summed over the axes along which the input
/// was broadcast. The input must want a gradient.
void add_gradient(Backward& b, const Target& input, const Shape& at, const Expression& expression);

/// Adds an expression of the output's shape, if the input wants a gradient.
inline void add_gradient(Backward& b, const Target& input, const Expression& expression) {
  if (input.wanted()) add_gradient(b, input, b.d_out().shape(), expression);
}
/// Adds the output's gradient itself, if the input wants one.
void pass_gradient(Backward& b, const Target& input);

}  // namespace kinet
