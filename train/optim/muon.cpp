#include <kinet/autograd/ops.h>
#include <kinet/train/optim/orthogonalise.h>

namespace kinet {
namespace {

// What a step of Jordan's quintic multiplies a matrix by, from its Gram matrix.
Tensor quintic_factor(const Tensor& gram) {
  Tensor factor = 2.0315F * matmul(gram, gram) - 4.775F * gram;
  const int64_t side = gram.size(0);
  const Tensor diagonal(factor.storage(), {.shape = {side}, .strides = {side + 1}});
  accumulate(diagonal, full({side}, 3.4445F, gram.stream()));
  return factor;
}

// The product of the factors of several steps. They are all polynomials of one matrix, and so commute.
Tensor quintic_factors(Tensor gram, int steps) {
  Tensor factor = quintic_factor(gram);
  Tensor product = factor;
  for (int step = 1; step < steps; ++step) {
    gram = matmul(factor, matmul(gram, factor));
    factor = quintic_factor(gram);
    product = matmul(factor, product);
  }
  return product;
}

}  // namespace

Tensor orthogonalise(const Tensor& matrix) {
  const bool tall = matrix.size(0) > matrix.size(1);
  const bool oblong = matrix.size(tall ? 0 : 1) >= 2 * matrix.size(tall ? 1 : 0);
  Tensor x = matrix * inverse_root(sum(matrix * matrix), 1e-30F);
  // Steps on the smaller Gram matrix alone are cheaper, but each makes its rounding errors twelve times as large. So
  // they need float32's digits, and a fresh Gram matrix on the way.
  for (const int steps : oblong && !matrix.device().is_cuda() ? std::vector{2, 3} : std::vector(5, 1)) {
    const Tensor factor = quintic_factors(tall ? matmul(x.permute({1, 0}), x) : matmul(x, x.permute({1, 0})), steps);
    x = tall ? matmul(x, factor) : matmul(factor, x);
  }
  return x;
}

}  // namespace kinet
