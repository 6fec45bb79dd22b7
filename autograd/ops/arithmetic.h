#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <cmath>

// Elementwise arithmetic, broadcast by NumPy's rule, and reductions. A result has the type of the operands with the
// most axes, or float32 if those differ. A reduction gives float32.

namespace kinet {

KINET_API Tensor operator+(const Traced& a, const Tensor& b);
KINET_API Tensor operator-(const Traced& a, const Tensor& b);
KINET_API Tensor operator*(const Traced& a, const Tensor& b);
KINET_API Tensor operator/(const Traced& a, const Tensor& b);

/// x * scale + shift.
KINET_API Tensor affine(const Traced& x, float scale, float shift);
inline Tensor operator+(const Traced& x, float shift) { return affine(x, 1, shift); }
inline Tensor operator+(float shift, const Traced& x) { return affine(x, 1, shift); }
inline Tensor operator-(const Traced& x, float shift) { return affine(x, 1, -shift); }
inline Tensor operator-(float value, const Traced& x) { return affine(x, -1, value); }
inline Tensor operator-(const Traced& x) { return affine(x, -1, 0); }
inline Tensor operator*(const Traced& x, float scale) { return affine(x, scale, 0); }
inline Tensor operator*(float scale, const Traced& x) { return affine(x, scale, 0); }
KINET_API Tensor operator/(const Traced& x, float divisor);
KINET_API Tensor operator/(float value, const Traced& x);

/// a * b + c.
KINET_API Tensor multiply_add(const Traced& a, const Tensor& b, const Tensor& c);

/// start + weight * (end - start).
KINET_API Tensor lerp(const Traced& start, const Tensor& end, const Tensor& weight);

KINET_API Tensor sigmoid(const Traced& x);
KINET_API Tensor tanh(const Traced& x);
/// The exact one, not the approximation by tanh.
KINET_API Tensor gelu(const Traced& x);
/// At 0 the derivative is the slope.
KINET_API Tensor leaky_relu(const Traced& x, float slope);
inline Tensor relu(const Traced& x) { return leaky_relu(x, 0); }
/// 1 / sqrt(x + epsilon).
KINET_API Tensor inverse_root(const Traced& x, float epsilon = 0);
/// The gradient passes where low <= x <= high.
KINET_API Tensor clamp(const Traced& x, float low, float high);

// Functions of each element, as in PyTorch. Two tensors are broadcast by NumPy's rule.

using std::abs, std::cos, std::exp, std::floor, std::log, std::pow, std::sin, std::sqrt;  // They stay visible.

KINET_API Tensor exp(const Traced& x);
KINET_API Tensor log(const Traced& x);
KINET_API Tensor sqrt(const Traced& x);
KINET_API Tensor abs(const Traced& x);
KINET_API Tensor sin(const Traced& x);
KINET_API Tensor cos(const Traced& x);
KINET_API Tensor silu(const Traced& x);
/// ln(1 + e^x).
KINET_API Tensor softplus(const Traced& x);
/// The result is a constant.
KINET_API Tensor floor(const Traced& x);
KINET_API Tensor pow(const Traced& x, const Tensor& exponent);
KINET_API Tensor pow(const Traced& x, float exponent);
KINET_API Tensor maximum(const Traced& a, const Tensor& b);
KINET_API Tensor minimum(const Traced& a, const Tensor& b);

/// A tensor, or a number that stands for one.
struct TensorOrNumber {
  // NOLINTBEGIN(google-explicit-constructor): callers give either.
  TensorOrNumber(Tensor given) : tensor(std::move(given)) {}
  TensorOrNumber(double given) : number(static_cast<float>(given)) {}
  // NOLINTEND(google-explicit-constructor)

  Tensor tensor;
  float number = 0;
};

// A comparison gives a mask: 1 where it holds and 0 elsewhere, in a floating type, and with no gradient.
KINET_API Tensor operator<(const Traced& a, const TensorOrNumber& b);
KINET_API Tensor operator<=(const Traced& a, const TensorOrNumber& b);
KINET_API Tensor operator>(const Traced& a, const TensorOrNumber& b);
KINET_API Tensor operator>=(const Traced& a, const TensorOrNumber& b);
KINET_API Tensor eq(const Traced& a, const TensorOrNumber& b);
KINET_API Tensor ne(const Traced& a, const TensorOrNumber& b);

/// `a` where the mask is not 0, and `b` elsewhere. The mask may have any type.
KINET_API Tensor where(const Traced& mask, const TensorOrNumber& a, const TensorOrNumber& b);

/// Over `axes`, which stay with size 1.
KINET_API Tensor sum(const Traced& x, const std::vector<int>& axes);
KINET_API Tensor mean(const Traced& x, const std::vector<int>& axes);
/// Over everything, to a tensor of rank 0.
KINET_API Tensor sum(const Traced& x);
KINET_API Tensor mean(const Traced& x);

/// The variance. The sum of the squares is divided by their number less `correction`.
KINET_API Tensor var(const Traced& x, const std::vector<int>& axes, int correction = 1);
KINET_API Tensor var(const Traced& x);

}  // namespace kinet
