#pragma once

#include <kinet/core/base/host_device.h>

#include <cmath>
#include <cstdint>

// exp, log, pow, sin and cos over their whole domains. The CPU's compiler cannot vectorise the C library's, so there
// they are series in float64, which leave float32's last digit right.
namespace kinet::kernels::elementary {

#ifdef __CUDA_ARCH__
KINET_HOST_DEVICE float exp(float x) { return expf(x); }
KINET_HOST_DEVICE float log(float x) { return logf(x); }
KINET_HOST_DEVICE float log1p(float x) { return log1pf(x); }
KINET_HOST_DEVICE float pow(float x, float y) { return powf(x, y); }
KINET_HOST_DEVICE float sin(float x) { return sinf(x); }
KINET_HOST_DEVICE float cos(float x) { return cosf(x); }
#else
constexpr double ln2 = 0.6931471805599453;
constexpr double two_pi = 6.283185307179586;
constexpr double rounder = 0x1.8p52;  // Adding it rounds to a whole number, and leaves that in the low bits.

template <class... Rest>
KINET_HOST_DEVICE double series(double x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) > 0) c0 += x * series(x, rest...);
  return c0;
}

KINET_HOST_DEVICE float exp_of(double wide) {
  const double x = lesser(greater(wide, -200.0), 200.0);
  const double shifted = x / ln2 + rounder;
  const double r = x - (shifted - rounder) * ln2;
  const auto power = same_bits<double>((same_bits<uint64_t>(shifted) + 1023) << 52);
  return static_cast<float>(
      power * series(r, 1, 1.0, 0.5, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880));
}

KINET_HOST_DEVICE double log_of(double x) {
  // x = m 2^e, with m between the root of a half and that of 2.
  const uint64_t bits = same_bits<uint64_t>(x) + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD);
  const double e = same_bits<double>((bits >> 52) | 0x4330000000000000) - (0x1p52 + 1023);
  const auto m = same_bits<double>((bits & 0xFFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD);
  const double s = (m - 1) / (m + 1);
  const double value = e * ln2 + 2 * s * series(s * s, 1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13);
  return x > 0 && x < INFINITY ? value : x == 0 ? -INFINITY : x > 0 ? x : NAN;
}

/// Its error grows with the angle, to 1e-7 at 1e9.
KINET_HOST_DEVICE float sin_of_turns(double turns) {
  const double within = lesser(greater(turns - ((turns + rounder) - rounder), -0.5), 0.5);
  const double x = two_pi * (within > 0.25 ? 0.5 - within : within < -0.25 ? -0.5 - within : within);
  return static_cast<float>(
      x * series(x * x, 1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800));
}

KINET_HOST_DEVICE float exp(float x) { return exp_of(x); }
KINET_HOST_DEVICE float log(float x) { return static_cast<float>(log_of(x)); }
KINET_HOST_DEVICE float log1p(float x) { return fabsf(x) < 1e-7F ? x : static_cast<float>(log_of(1.0 + x)); }
KINET_HOST_DEVICE float sin(float x) { return sin_of_turns(x / two_pi); }
KINET_HOST_DEVICE float cos(float x) { return sin_of_turns(x / two_pi + 0.25); }

KINET_HOST_DEVICE float pow(float x, float y) {
  const double exponent = lesser(fabsf(y), 0x1p30F);
  const auto is_whole = [](double value) { return (value + rounder) - rounder == value; };
  const float magnitude = y == 0 || (fabsf(x) == 1 && (x > 0 || !std::isnan(y))) ? 1 : exp_of(y * log_of(fabsf(x)));
  if (!is_whole(exponent)) return x < 0 && x > -INFINITY ? NAN : magnitude;
  return is_whole(exponent / 2) ? magnitude : copysignf(magnitude, x);
}
#endif

}  // namespace kinet::kernels::elementary
