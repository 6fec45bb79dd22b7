#include <kinet/autograd/broadcast.h>
#include <kinet/kernels/reduce.h>

namespace kinet {

namespace {

bool has_halves(const Tensor& x) { return x.defined() && is_half(x.dtype()); }

// The CPU's kernel knows float32 alone.
void evaluate_widened(const OpHalf& op, Expression expression, const Tensor& out, bool accumulate) {
  const auto widened = [&](const Tensor& x) {
    if (!has_halves(x)) return x;
    Tensor copy = op.empty(x.shape());
    convert(op, x, copy);
    return copy;
  };
  for (Tensor* input : {&expression.a, &expression.b, &expression.c}) *input = widened(*input);
  const Tensor result = accumulate || !has_halves(out) ? widened(out) : op.empty(out.shape());
  evaluate(op, expression, result, accumulate);
  if (has_halves(out)) convert(op, result, out);
}

// The gradient of a scale for each channel needs no tensor of the products.
bool sums_products_by_channel(const Expression& expression, const Shape& at, const Tensor& gradient) {
  const auto is_image = [&](const Tensor& x) {
    return x.shape() == at && x.layout().pitch() && (x.device().is_cuda() || x.dtype() == DType::float32);
  };
  return expression.formula == kernels::Formula::multiply && at.rank() == 4 &&
         gradient.shape() == Shape{1, 1, 1, at[3]} && at[3] >= kernels::vec8_size &&
         gradient.dtype() == DType::float32 && gradient.layout().is_dense() && is_image(expression.a) &&
         is_image(expression.b);
}

}  // namespace

DType result_type(const Expression& expression) {
  DType type = expression.a.dtype();
  int rank = expression.a.rank();
  for (const Tensor& other : {expression.b, expression.c}) {
    if (!other.defined() || other.rank() < rank) continue;
    type = other.rank() > rank || other.dtype() == type ? other.dtype() : DType::float32;
    rank = other.rank();
  }
  return type;
}

void convert(const OpHalf& op, const Tensor& from, const Tensor& to) {
  const Layout source = from.layout().broadcast(to.shape()).value();
  op.run(kernels::Convert{.from = {from.read_bytes(), source.shape, source.strides},
                          .from_type = from.dtype(),
                          .to = {to.write_bytes(), to.shape(), to.layout().strides},
                          .to_type = to.dtype()});
}

void evaluate(const OpHalf& op, const Expression& expression, const Tensor& out, bool accumulate) {
  if (!out.device().is_cuda() &&
      (has_halves(expression.a) || has_halves(expression.b) || has_halves(expression.c) || has_halves(out)))
    return evaluate_widened(op, expression, out, accumulate);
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
  auto [gradient, fresh] = b.write_or_accumulate(input);
  gradient = gradient.reshape(padded);
  if (padded == at) return evaluate(b, expression, gradient, !fresh);
  if (!fresh && sums_products_by_channel(expression, at, gradient))
    return b.run(kernels::ChannelProducts{read(expression.a), read(expression.b), write(gradient)});
  const auto readable = [](const Tensor& x) { return x.device().is_cuda() || !has_halves(x); };
  Tensor terms = expression.a;
  if (expression.formula != kernels::Formula::copy || !readable(terms)) {
    terms = b.empty(at);
    evaluate(b, expression, terms);
  }
  if (readable(gradient)) return b.run(kernels::Sum{.x = read(terms), .out = write(gradient), .accumulate = !fresh});
  const Tensor sums = b.empty(padded);
  b.run(kernels::Sum{.x = read(terms), .out = write(sums)});
  evaluate(b, {kernels::Formula::copy, sums}, gradient, !fresh);
}

void pass_gradient(Backward& b, const Target& input) {
  if (!input.wanted()) return;
  if (input.shape() == b.d_out().shape()) return b.pass_on(input);
  add_gradient(b, input, b.d_out().shape(), {kernels::Formula::copy, b.d_out()});
}

}  // namespace kinet
