#pragma once

#include <kinet/autograd/broadcast.h>

// What the elementwise ops are written with.
namespace kinet::formulas {

using kernels::Formula;
using kinet::add_gradient;

inline Tensor unary(const Op& op, const Expression& expression) {
  Tensor out = op.result(expression.a.shape(), expression.a.dtype());
  evaluate(op, expression, out);
  return out;
}

inline Shape broadcast_shape(const Op& op, const Shape& a, const Tensor& other) {
  op.require(other.defined(), "one of its tensors holds nothing");
  const Shape& b = other.shape();
  Shape shape = a.rank() > b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    op.require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, a, " and ", b, " do not broadcast together");
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

inline Tensor binary(const Op& op, Formula formula, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shape(op, a.shape(), b);
  Tensor out = op.result(shape, result_type({formula, a, b}));
  evaluate(op, {formula, a, b}, out);
  return out;
}

inline void add_gradient(Backward& b, const Target& input, const Expression& expression) {
  if (input.wanted()) add_gradient(b, input, b.d_out().shape(), expression);
}

enum class Needs : uint8_t { input, input_or_copy, output };

/// A function of one tensor, whose gradient is the formula `slope` of the output's gradient and of what it needs.
inline Tensor function(const char* name, const Expression& expression, Formula slope, Needs needs, SourceLine where) {
  const Op op(name, {expression.a}, where);
  Tensor out = unary(op, expression);
  if (!op.recording()) return out;
  const std::shared_ptr<const Saved> kept =
      needs == Needs::input_or_copy
          ? Op::save_or_copy("input", expression.a)
          : std::make_shared<Saved>(needs == Needs::input ? Op::save("input", expression.a) : Op::save("output", out));
  op.record(out, [x = Op::target(expression.a), slope, p = expression.p, q = expression.q, kept](Backward& b) {
    add_gradient(b, x, {.formula = slope, .a = b.d_out(), .b = b.value(*kept), .p = p, .q = q});
  });
  if (needs != Needs::output) {
    op.recompute(out, expression.a,
                 [kept, formula = expression.formula, p = expression.p, q = expression.q](const Recomputation& again,
                                                                                          const Tensor& values) {
                   evaluate(again, {.formula = formula, .a = again.value(*kept), .p = p, .q = q}, values);
                 });
  }
  return out;
}

}  // namespace kinet::formulas
