#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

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

/// Over `axes`, which stay with size 1.
KINET_API Tensor sum(const Traced& x, const std::vector<int>& axes);
KINET_API Tensor mean(const Traced& x, const std::vector<int>& axes);
/// Over everything, to a tensor of rank 0.
KINET_API Tensor sum(const Traced& x);
KINET_API Tensor mean(const Traced& x);

}  // namespace kinet
