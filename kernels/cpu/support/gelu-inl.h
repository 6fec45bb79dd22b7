// The GELU and its slope, for several vectors in step: one alone leaves the processor waiting.
// The guard toggles, as in simd-inl.h.
#if defined(KINET_GELU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_GELU_INL_H
#undef KINET_GELU_INL_H
#else
#define KINET_GELU_INL_H
#endif

#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// Horner's rule. The highest coefficient comes first.
template <int N, size_t Terms>
HWY_INLINE void evaluate_each(const std::array<float, Terms>& coefficients, const Vector (&x)[N], Vector (&y)[N]) {
#pragma GCC unroll 16
  for (size_t k = 0; k < Terms; ++k) {
    const Vector term = hn::Set(Floats(), coefficients[k]);
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) {
      y[i] = k == 0 ? term : hn::MulAdd(y[i], x[i], term);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
      asm volatile("" : "+v"(y[i].raw));  // Or GCC finishes one vector before it starts the next.
#endif
    }
  }
}

/// x becomes 2^x, within 2e-7 of itself. It must be between -126 and 127.
template <int N>
HWY_INLINE void raise_two(Vector (&x)[N]) {
  constexpr std::array<float, 6> series{1.32647269e-3F, 9.67151266e-3F, 5.55073374e-2F, 0.240222421F, 0.693146978F, 1};
  const hn::RebindToUnsigned<Floats> bits;
  const Vector rounder = hn::Set(Floats(), 0x1.8p23F);  // Adding it leaves the nearest whole number in the low bits.
  Vector whole[N], fraction[N];
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) whole[i] = x[i] + rounder, fraction[i] = x[i] - (whole[i] - rounder);
  evaluate_each(series, fraction, x);
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i)
    x[i] = hn::BitCast(Floats(), hn::BitCast(bits, x[i]) + hn::ShiftLeft<23>(hn::BitCast(bits, whole[i])));
}

/// |x| up to 9, and the tail of `normal_share` there, from the same fit.
template <int N>
HWY_INLINE void find_tails(const Vector (&x)[N], Vector (&size)[N], Vector (&tail)[N]) {
  constexpr std::array<float, 9> log_of_tail{-2.33503994e-06F, 3.3738756e-05F, -0.000161297613F,
                                             -0.000191696029F, 0.0071268574F,  -0.0525336092F,
                                             -0.459198283F,    -1.15110604F,   -1};
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) size[i] = hn::Min(hn::Abs(x[i]), hn::Set(Floats(), 9));
  evaluate_each(log_of_tail, size, tail);
  raise_two(tail);
}

/// max(x, 0) - |x| tail, where the maximum keeps NaN.
template <int N>
HWY_INLINE void apply_gelu(Vector (&x)[N]) {
  Vector size[N], tail[N];
  find_tails(x, size, tail);
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) x[i] = hn::NegMulAdd(size[i], tail[i], x[i] - hn::Min(x[i], hn::Zero(Floats())));
}

template <int N>
HWY_INLINE void apply_gelu_slope(Vector (&x)[N]) {
  Vector size[N], tail[N], density[N];
  find_tails(x, size, tail);
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i)
    density[i] = hn::MulAdd(size[i] * size[i], hn::Set(Floats(), -0.721347520F), hn::Set(Floats(), -1.32574806F));
  raise_two(density);
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) {
    const Vector below = hn::NegMulAdd(size[i], density[i], tail[i]);
    const Vector slope = hn::IfThenElse(hn::Gt(x[i], hn::Zero(Floats())), hn::Set(Floats(), 1) - below, below);
    x[i] = hn::IfThenElse(hn::IsNaN(x[i]), x[i], slope);
  }
}

/// Calls `body(values, i, left)` with four vectors of `from` at a time, and at the end with single ones.
template <class Body>
HWY_INLINE void for_vector_groups(const float* from, int64_t count, const Body& body) {
  int64_t i = 0;
  for (constexpr int64_t step = lanes; i + 4 * step <= count; i += 4 * step) {
    Vector x[4] = {load(from + i), load(from + i + step), load(from + i + 2 * step), load(from + i + 3 * step)};
    body(x, i, lanes);
  }
  for (; i < count; i += lanes) {
    Vector x[1] = {load(from + i, static_cast<int>(count - i))};
    body(x, i, static_cast<int>(count - i));
  }
}

/// `to` may be `from`.
HWY_NOINLINE inline void write_gelu(const float* from, int64_t count, float* to) {
  for_vector_groups(from, count, [&](auto& x, int64_t i, int left) KINET_VECTOR_BODY {
    apply_gelu(x);
    for (const Vector& value : x) store(value, to + i, left), i += lanes;
  });
}

/// to = gradient times the slope at `from`, or to += that. Without a gradient, it is the slope.
HWY_NOINLINE inline void write_gelu_gradient(const float* from, const float* gradient, int64_t count, float* to,
                                             bool accumulate) {
  for_vector_groups(from, count, [&](auto& x, int64_t i, int left) KINET_VECTOR_BODY {
    apply_gelu_slope(x);
    for (Vector value : x) {
      if (gradient != nullptr) value = value * load(gradient + i, left);
      store(accumulate ? value + load(to + i, left) : value, to + i, left);
      i += lanes;
    }
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
