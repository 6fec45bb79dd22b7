#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/broadcast.h>
#include <kinet/kernels/reduce.h>

#include <numeric>

namespace kinet {
namespace {

using kernels::Formula;

Tensor unary(const Op& op, const Expression& expression) {
  Tensor out = op.empty(expression.a.shape());
  evaluate(op, expression, out);
  return out;
}

Tensor binary(const Op& op, Formula formula, const Tensor& a, const Tensor& b) {
  op.require(b.defined(), "its second tensor holds nothing");
  Shape shape = (a.rank() > b.rank() ? a : b).shape();
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    op.require(a.size(axis) == b.size(axis) || a.size(axis) == 1 || b.size(axis) == 1, a.shape(), " and ", b.shape(),
               " do not broadcast together");
    shape[axis] = a.size(axis) == 1 ? b.size(axis) : a.size(axis);
  }
  Tensor out = op.empty(shape);
  evaluate(op, {formula, a, b}, out);
  return out;
}

void add_gradient(Backward& b, const Target& input, const Expression& expression) {
  if (input.wanted()) add_gradient(b, input, b.d_out().shape(), expression);
}

Tensor reduce(const char* name, const Tensor& x, const std::vector<int>& axes, bool average) {
  const Op op(name, {x});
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

Tensor operator+(const Tensor& a, const Tensor& b) {
  const Op op("add", {a, b});
  Tensor out = binary(op, Formula::add, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), right = Op::target(b)](Backward& pass) {
      add_gradient(pass, left, {Formula::copy, pass.d_out()});
      add_gradient(pass, right, {Formula::copy, pass.d_out()});
    });
  }
  return out;
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  const Op op("subtract", {a, b});
  Tensor out = binary(op, Formula::subtract, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), right = Op::target(b)](Backward& pass) {
      add_gradient(pass, left, {Formula::copy, pass.d_out()});
      add_gradient(pass, right, {.formula = Formula::affine, .a = pass.d_out(), .p = -1});
    });
  }
  return out;
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  const Op op("multiply", {a, b});
  Tensor out = binary(op, Formula::multiply, a, b);
  if (op.recording()) {
    op.record(out, [left = Op::target(a), right = Op::target(b), first = Op::save_if(needs_grad(b), "first factor", a),
                    second = Op::save_if(needs_grad(a), "second factor", b)](Backward& pass) {
      add_gradient(pass, left, {Formula::multiply, pass.d_out(), pass.value(second)});
      add_gradient(pass, right, {Formula::multiply, pass.d_out(), pass.value(first)});
    });
  }
  return out;
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  const Op op("divide", {a, b});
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

Tensor affine(const Tensor& x, float scale, float shift) {
  const Op op("affine", {x});
  Tensor out = unary(op, {.formula = Formula::affine, .a = x, .p = scale, .q = shift});
  if (op.recording()) {
    op.record(out, [x = Op::target(x), scale](Backward& b) {
      add_gradient(b, x, {.formula = Formula::affine, .a = b.d_out(), .p = scale});
    });
  }
  return out;
}

Tensor sigmoid(const Tensor& x) {
  const Op op("sigmoid", {x});
  Tensor out = unary(op, {Formula::sigmoid, x});
  if (op.recording()) {
    op.record(out, [x = Op::target(x), y = Op::save("output", out)](Backward& b) {
      add_gradient(b, x, {Formula::sigmoid_gradient, b.d_out(), b.value(y)});
    });
  }
  return out;
}

Tensor clamp(const Tensor& x, float low, float high) {
  const Op op("clamp", {x});
  op.require(low <= high, "the range ", low, " to ", high, " is empty");
  Tensor out = unary(op, {.formula = Formula::clamp, .a = x, .p = low, .q = high});
  if (op.recording()) {
    op.record(out, [x = Op::save("input", x), low, high](Backward& b) {
      add_gradient(b, x, {.formula = Formula::clamp_gradient, .a = b.d_out(), .b = b.value(x), .p = low, .q = high});
    });
  }
  return out;
}

Tensor sum(const Tensor& x, const std::vector<int>& axes) { return reduce("sum", x, axes, false); }
Tensor mean(const Tensor& x, const std::vector<int>& axes) { return reduce("mean", x, axes, true); }
Tensor sum(const Tensor& x) { return sum(x, every_axis(x)).reshape({}); }
Tensor mean(const Tensor& x) { return mean(x, every_axis(x)).reshape({}); }

}  // namespace kinet
