// Pairs of bfloat16, each in the place of one float32. The guard toggles, as in simd-inl.h.
#if defined(KINET_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_PAIRS_INL_H
#undef KINET_PAIRS_INL_H
#else
#define KINET_PAIRS_INL_H
#endif

#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// A dot product may take its terms in any order. So value k of n shares its pair with value k + ceil(n / 2), and
// making pairs takes no shuffles.

/// Rounds both to the nearest bfloat16.
HWY_INLINE Vector pair_of(Vector low, Vector high) {
  const hn::RebindToUnsigned<Floats> bits;
  const auto rounded = [&](Vector x) KINET_VECTOR_BODY {
    // The carry could turn NaN into a number.
    const Vector half = hn::IfThenElseZero(hn::Eq(x, x), hn::BitCast(Floats(), hn::Set(bits, 0x8000)));
    return hn::BitCast(bits, x) + hn::BitCast(bits, half);
  };
  return hn::BitCast(Floats(),
                     hn::Or(hn::ShiftRight<16>(rounded(low)), hn::And(rounded(high), hn::Set(bits, 0xFFFF0000))));
}

/// Makes the pairs of `count` values. `to` may be `from`.
HWY_INLINE void make_pairs(const float* from, int count, float* to) {
  const int half = ceil_div(count, 2);
  for_vectors(count / 2, [&](int c, int left) KINET_VECTOR_BODY {
    store(pair_of(load(from + c, left), load(from + half + c, left)), to + c, left);
  });
  if (count % 2 != 0) store(pair_of(load(from + half - 1, 1), hn::Zero(Floats())), to + half - 1, 1);
}

/// sum + the dot product of each lane's two pairs, for any processor.
HWY_INLINE Vector simulated_dot(Vector a, Vector b, Vector sum) {
  const hn::RebindToUnsigned<Floats> bits;
  const auto low = [&](Vector x)
                       KINET_VECTOR_BODY { return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::BitCast(bits, x))); };
  const Vector high = hn::BitCast(Floats(), hn::Set(bits, 0xFFFF0000));
  return hn::MulAdd(low(a), low(b), hn::MulAdd(hn::And(a, high), hn::And(b, high), sum));
}

/// The dot product of pairs in one instruction, which the processor must have. In assembly, it needs no instruction set
/// of its own.
HWY_INLINE Vector native_dot(Vector a, Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR
  asm(".arch_extension bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#else
  sum = simulated_dot(a, b, sum);
#endif
  return sum;
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
