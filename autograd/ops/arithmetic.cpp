#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/formulas.h>
#include <kinet/kernels/reduce.h>

#include <numeric>

namespace kinet {
namespace {

using formulas::add_gradient, formulas::binary, formulas::broadcast_shape, formulas::function, formulas::Needs,
    formulas::unary;
using kernels::Formula;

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

}  // namespace kinet
