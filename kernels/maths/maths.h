#pragma once

#include <kinet/core/base/host_device.h>

#include <cmath>
#include <cstdint>

// Functions that the CPU's compiler can vectorise, as it cannot the C library's. Each is good to about 1e-7.
namespace kinet::kernels {

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
KINET_HOST_DEVICE float polynomial(float x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) > 0) c0 += x * polynomial(x, rest...);
  return c0;
}

// A GPU has one instruction for each of these four, good to two units in the last place. Its exact division is a call.
KINET_HOST_DEVICE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, x);
#else
  return 1 / x;
#endif
}
KINET_HOST_DEVICE float quotient(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}
KINET_HOST_DEVICE float root(float x) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return sqrtf(x);
#endif
}
KINET_HOST_DEVICE float inverse_root(float x) {
#ifdef __CUDA_ARCH__
  return rsqrtf(x);
#else
  return 1 / sqrtf(x);
#endif
}

/// 0 below -87, and infinity above 88.
KINET_HOST_DEVICE float exponential(float x) {
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
  const float shifted = x * 1.44269504F + 12582912.0F;
  const float n = shifted - 12582912.0F;
  const float r = x - n * 0.693145752F - n * 1.42860682e-6F;
  const auto power = same_bits<float>((same_bits<uint32_t>(shifted) + 127U) << 23);
  const float value = power * polynomial(r, 1, 1.0F, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  return x < -87 ? 0 : x > 88 ? INFINITY : value;
}

/// On a GPU one instruction, whose error grows with |x|: 1e-6 at 10.
KINET_HOST_DEVICE float quick_exponential(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return exponential(x);
#endif
}

KINET_HOST_DEVICE float hyperbolic_tangent(float x) {
  const float near_zero = x * polynomial(x * x, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  const float further = 1 - 2 * reciprocal(quick_exponential(2 * x) + 1);
  return fabsf(x) < 0.25F ? near_zero : further;
}

/// The normal distribution function. The logarithm of its tail is a minimax fit on 0 to 6, within 2e-8.
KINET_HOST_DEVICE float normal_share(float x) {
  const float a = fabsf(x);
  const float tail =
      0.5F * quick_exponential(a * polynomial(a, -0.797885907F, -0.318291995F, -0.0364135231F, 0.00493996111F,
                                              -0.000132873562F, -0.000111802986F, 2.33859236e-5F, -1.61852635e-6F));
  return x > 0 ? 1 - tail : tail;
}

/// A negative value times the slope, and any other as it is. A slope of 0 also stops infinity, as a ReLU does.
KINET_HOST_DEVICE float leaky(float value, float slope) {
  const float scaled = value * slope;
  const float below = slope == 0 ? 0 : scaled;
  return value < 0 ? below : value;
}

KINET_HOST_DEVICE float normal_density(float x) { return 0.398942280F * quick_exponential(-0.5F * x * x); }

KINET_HOST_DEVICE float logistic(float x) { return reciprocal(1 + quick_exponential(-x)); }
KINET_HOST_DEVICE float gelu(float x) { return x * normal_share(x); }
KINET_HOST_DEVICE float gelu_slope(float x) { return normal_share(x) + x * normal_density(x); }

}  // namespace kinet::kernels
