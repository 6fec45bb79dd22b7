#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/kernels/reduce.h>

#include <numeric>

namespace kinet {
namespace {

using kernels::Formula;

Tensor unary(const Op& op, const Expression& expression) {
  Tensor out = op.result(expression.a.shape(), expression.a.dtype());
  evaluate(op, expression, out);
  return out;
}

Shape broadcast_shape(const Op& op, const Shape& a, const Tensor& other) {
  op.require(other.defined(), "one of its tensors holds nothing");
  const Shape& b = other.shape();
  Shape shape = a.rank() > b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    op.require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, a, " and ", b, " do not broadcast together");
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

Tensor binary(const Op& op, Formula formula, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shape(op, a.shape(), b);
  Tensor out = op.result(shape, result_type({formula, a, b}));
  evaluate(op, {formula, a, b}, out);
  return out;
}

enum class Needs : uint8_t { input, input_or_copy, output };

/// A function of one tensor, whose gradient is the formula `slope` of the output's gradient and of what it needs.
Tensor function(const char* name, const Expression& expression, Formula slope, Needs needs, SourceLine where) {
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

struct ProductBackward {
  Target left, right;
  Saved first, second;

  ProductBackward(const Tensor& a, const Tensor& b)
      : left(Op::target(a)),
        right(Op::target(b)),
        first(Op::save_if(needs_grad(b), "first factor", a)),
        second(Op::save_if(needs_grad(a), "second factor", b)) {}

  void operator()(Backward& pass) const {
    add_gradient(pass, left, {Formula::multiply, pass.d_out(), pass.value(second)});
    add_gradient(pass, right, {Formula::multiply, pass.d_out(), pass.value(first)});
  }
};

Tensor reduce(const char* name, const Tensor& x, const std::vector<int>& axes, bool average, SourceLine where) {
  const Op op(name, {x}, where);
  Shape shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  const float scale =
      average ? static_cast<float>(static_cast<double>(shape.numel()) / static_cast<double>(x.numel())) : 1;
  Tensor out = op.empty(shape);
  op.run(kernels::Sum{.x = read(x), .scale = scale, .out = write(out)});
  if (op.recording()) {
    op.record(out, [x = Op::target(x), scale](Backward& b) {
      add_gradient(b, x, x.shape(), {.formula = Formula::affine, .a = b.d_out(), .p = scale});
    });
  }
  return out;
}

std::vector<int> every_axis(const Tensor& x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor tensor_beside(const TensorOrNumber& given, const Tensor& other) {
  return given.tensor.defined() ? given.tensor : full({}, given.number, other.stream());
}

// Labels and masks may have any type.
Tensor as_constant(const Tensor& x) { return is_computable(x.dtype()) ? x.detach() : cast(x, DType::float32); }

Tensor compare(const char* name, const Traced& a, const TensorOrNumber& b, Expression how, bool swapped = false) {
  how.a = as_constant(a);
  how.b = as_constant(tensor_beside(b, a));
  const Op op(name, {how.a, how.b}, a.where);
  Tensor out = op.result(broadcast_shape(op, how.a.shape(), how.b), result_type(how));
  if (swapped) std::swap(how.a, how.b);
  evaluate(op, how, out);
  return out;
}

// Both gradients are formulas of the output's and of both inputs. If they are one formula, each has its own input
// first.
Tensor of_two(const char* name, const Traced& a, const Tensor& b, Formula formula, Formula for_a, Formula for_b,
              float p = 0) {
  const Op op(name, {a, b}, a.where);
  Tensor out = binary(op, formula, a, b);
  if (!op.recording()) return out;
  op.record(
      out, [first = Op::save("first input", a), second = Op::save("second input", b), for_a, for_b, p](Backward& pass) {
        const Tensor x = pass.value(first);
        const Tensor y = pass.value(second);
        add_gradient(pass, first, {for_a, pass.d_out(), x, y, p});
        add_gradient(pass, second, {for_b, pass.d_out(), for_a == for_b ? y : x, for_a == for_b ? x : y, p});
      });
  return out;
}

}  // namespace

Tensor operator+(const Traced& a, const Tensor& b) {
  const Op op("add", {a, b}, a.where);
  Tensor out = binary(op, Formula::add, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), right = Op::target(b)](Backward& pass) {
      pass_gradient(pass, left);
      pass_gradient(pass, right);
    });
  }
  return out;
}

Tensor operator-(const Traced& a, const Tensor& b) {
  const Op op("subtract", {a, b}, a.where);
  Tensor out = binary(op, Formula::subtract, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), right = Op::target(b)](Backward& pass) {
      pass_gradient(pass, left);
      add_gradient(pass, right, {.formula = Formula::affine, .a = pass.d_out(), .p = -1});
    });
  }
  return out;
}

Tensor operator*(const Traced& a, const Tensor& b) {
  const Op op("multiply", {a, b}, a.where);
  Tensor out = binary(op, Formula::multiply, a, b);
  if (op.recording()) op.record(out, ProductBackward(a, b));
  return out;
}

Tensor operator/(const Traced& a, const Tensor& b) {
  const Op op("divide", {a, b}, a.where);
  Tensor out = binary(op, Formula::divide, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), dividend = Op::save_if(needs_grad(b), "dividend", a),
                    divisor = Op::save("divisor", b)](Backward& pass) {
      add_gradient(pass, left, {Formula::divide, pass.d_out(), pass.value(divisor)});
      add_gradient(pass, divisor, {Formula::divisor_gradient, pass.d_out(), pass.value(dividend), pass.value(divisor)});
    });
  }
  return out;
}

Tensor affine(const Traced& x, float scale, float shift) {
  const Op op("affine", {x}, x.where);
  Tensor out = unary(op, {.formula = Formula::affine, .a = x, .p = scale, .q = shift});
  if (op.recording()) {
    op.record(out, [x = Op::target(x), scale](Backward& b) {
      add_gradient(b, x, {.formula = Formula::affine, .a = b.d_out(), .p = scale});
    });
  }
  return out;
}

Tensor operator/(const Traced& x, float divisor) {
  const Op op("divide", {x}, x.where);
  Tensor out = unary(op, {.formula = Formula::divide_by, .a = x, .p = divisor});
  if (op.recording()) {
    op.record(out, [x = Op::target(x), divisor](Backward& b) {
      add_gradient(b, x, {.formula = Formula::divide_by, .a = b.d_out(), .p = divisor});
    });
  }
  return out;
}

Tensor operator/(float value, const Traced& x) {
  const CalledFrom line(x.where);
  return full({}, value, x.stream()) / x;
}

Tensor multiply_add(const Traced& a, const Tensor& b, const Tensor& c) {
  const Op op("multiply_add", {a, b, c}, a.where);
  const Shape shape = broadcast_shape(op, broadcast_shape(op, a.shape(), b), c);
  Tensor out = op.result(shape, result_type({Formula::multiply_add, a, b, c}));
  evaluate(op, {Formula::multiply_add, a, b, c}, out);
  if (op.recording()) {
    op.record(out, [product = ProductBackward(a, b), added = Op::target(c)](Backward& pass) {
      product(pass);
      pass_gradient(pass, added);
    });
  }
  return out;
}

Tensor lerp(const Traced& start, const Tensor& end, const Tensor& weight) {
  const CalledFrom line(start.where);
  return multiply_add(weight, end - start, start);
}

Tensor sigmoid(const Traced& x) {
  return function("sigmoid", {Formula::sigmoid, x}, Formula::sigmoid_gradient, Needs::output, x.where);
}
Tensor tanh(const Traced& x) {
  return function("tanh", {Formula::tanh, x}, Formula::tanh_gradient, Needs::output, x.where);
}
Tensor gelu(const Traced& x) {
  return function("gelu", {Formula::gelu, x}, Formula::gelu_gradient, Needs::input, x.where);
}

Tensor leaky_relu(const Traced& x, float slope) {
  return function("leaky_relu", {.formula = Formula::leaky_relu, .a = x, .p = slope}, Formula::leaky_relu_gradient,
                  slope == 0 ? Needs::input_or_copy : Needs::input,
                  x.where);  // As in PyTorch, ReLU's input may change.
}

Tensor inverse_root(const Traced& x, float epsilon) {
  return function("inverse_root", {.formula = Formula::inverse_root, .a = x, .p = epsilon},
                  Formula::inverse_root_gradient, Needs::output, x.where);
}

Tensor clamp(const Traced& x, float low, float high) {
  if (!(low <= high)) fail("clamp: the range ", low, " to ", high, " is empty");
  return function("clamp", {.formula = Formula::clamp, .a = x, .p = low, .q = high}, Formula::clamp_gradient,
                  Needs::input, x.where);
}

Tensor sum(const Traced& x, const std::vector<int>& axes) { return reduce("sum", x, axes, false, x.where); }
Tensor mean(const Traced& x, const std::vector<int>& axes) { return reduce("mean", x, axes, true, x.where); }
Tensor sum(const Traced& x) { return sum(x, every_axis(x)).reshape({}); }
Tensor mean(const Traced& x) { return mean(x, every_axis(x)).reshape({}); }

Tensor var(const Traced& x, const std::vector<int>& axes, int correction) {
  const CalledFrom line(x.where);
  const Tensor distance = to_float32(x) - mean(x, axes);
  const Tensor squares = sum(distance * distance, axes);
  const int64_t count = x.numel() / std::max<int64_t>(squares.numel(), 1);
  return squares / static_cast<float>(std::max<int64_t>(count - correction, 0));
}
Tensor var(const Traced& x) { return var(x, every_axis(x)).reshape({}); }

Tensor exp(const Traced& x) { return function("exp", {Formula::exp, x}, Formula::multiply, Needs::output, x.where); }
Tensor log(const Traced& x) { return function("log", {Formula::log, x}, Formula::divide, Needs::input, x.where); }
Tensor sqrt(const Traced& x) {
  return function("sqrt", {Formula::sqrt, x}, Formula::sqrt_gradient, Needs::output, x.where);
}
Tensor abs(const Traced& x) { return function("abs", {Formula::abs, x}, Formula::abs_gradient, Needs::input, x.where); }
Tensor sin(const Traced& x) { return function("sin", {Formula::sin, x}, Formula::sin_gradient, Needs::input, x.where); }
Tensor cos(const Traced& x) { return function("cos", {Formula::cos, x}, Formula::cos_gradient, Needs::input, x.where); }
Tensor silu(const Traced& x) {
  return function("silu", {Formula::silu, x}, Formula::silu_gradient, Needs::input, x.where);
}
Tensor softplus(const Traced& x) {
  return function("softplus", {Formula::softplus, x}, Formula::softplus_gradient, Needs::input, x.where);
}
Tensor floor(const Traced& x) { return unary(Op("floor", {x.detach()}, x.where), {Formula::floor, x}); }

Tensor pow(const Traced& x, const Tensor& exponent) {
  return of_two("pow", x, exponent, Formula::pow, Formula::base_gradient, Formula::exponent_gradient);
}

Tensor pow(const Traced& x, float exponent) { return exponent == 2 ? x * x : pow(x, full({}, exponent, x.stream())); }

Tensor maximum(const Traced& a, const Tensor& b) {
  return of_two("maximum", a, b, Formula::maximum, Formula::extreme_gradient, Formula::extreme_gradient, 1);
}
Tensor minimum(const Traced& a, const Tensor& b) {
  return of_two("minimum", a, b, Formula::minimum, Formula::extreme_gradient, Formula::extreme_gradient, -1);
}

Tensor operator<(const Traced& a, const TensorOrNumber& b) { return compare("lt", a, b, {Formula::less}); }
Tensor operator<=(const Traced& a, const TensorOrNumber& b) { return compare("le", a, b, {Formula::less_or_equal}); }
Tensor operator>(const Traced& a, const TensorOrNumber& b) { return compare("gt", a, b, {Formula::less}, true); }
Tensor operator>=(const Traced& a, const TensorOrNumber& b) {
  return compare("ge", a, b, {Formula::less_or_equal}, true);
}
Tensor eq(const Traced& a, const TensorOrNumber& b) { return compare("eq", a, b, {.formula = Formula::equal, .p = 1}); }
Tensor ne(const Traced& a, const TensorOrNumber& b) { return compare("ne", a, b, {.formula = Formula::equal, .q = 1}); }

Tensor where(const Traced& mask, const TensorOrNumber& a, const TensorOrNumber& b) {
  const Expression choice{Formula::where, tensor_beside(a, mask), tensor_beside(b, mask), as_constant(mask)};
  const Op op("where", {choice.c, choice.a, choice.b}, mask.where);
  Tensor out = op.result(broadcast_shape(op, broadcast_shape(op, mask.shape(), choice.a), choice.b),
                         result_type({Formula::where, choice.a, choice.b}));
  evaluate(op, choice, out);
  if (!op.recording()) return out;
  op.record(out, [first = Op::target(choice.a), second = Op::target(choice.b),
                  chosen = Op::save("mask", choice.c)](Backward& pass) {
    const Tensor zero = zeros({}, pass.stream());
    add_gradient(pass, first, {Formula::where, pass.d_out(), zero, pass.value(chosen)});
    add_gradient(pass, second, {Formula::where, zero, pass.d_out(), pass.value(chosen)});
  });
  return out;
}

}  // namespace kinet
