#include <kinet/autograd/ops/broadcast.h>
#include <kinet/kernels/reduce.h>

namespace kinet {

void evaluate(const OpHalf& op, const Expression& expression, const Tensor& out, bool accumulate) {
  op.run(kernels::Map{.formula = expression.formula,
                      .a = read(expression.a).broadcast(out.shape()),
                      .b = read(expression.b).broadcast(out.shape()),
                      .c = read(expression.c).broadcast(out.shape()),
                      .p = expression.p,
                      .q = expression.q,
                      .out = write(out),
                      .accumulate = accumulate});
}

void add_gradient(Backward& b, const Target& input, const Shape& at, const Expression& expression) {
  Shape padded;  // The input's shape at the expression's rank.
  for (int axis = -at.rank(); axis < 0; ++axis)
    padded.push_back(-axis <= input.shape().rank() ? input.shape()[axis] : 1);
  const Tensor gradient = b.gradient(input).reshape(padded);
  if (padded == at) return evaluate(b, expression, gradient, true);
  Tensor terms = expression.a;
  if (expression.formula != kernels::Formula::copy) {
    terms = b.empty(at);
    evaluate(b, expression, terms);
  }
  b.run(kernels::Sum{.x = read(terms), .out = write(gradient), .accumulate = true});
}

}  // namespace kinet
