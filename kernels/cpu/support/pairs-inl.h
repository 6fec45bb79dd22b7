// Pairs of bfloat16, each in the place of one float32. The guard toggles, as in simd-inl.h.
#if defined(KINET_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_PAIRS_INL_H
#undef KINET_PAIRS_INL_H
#else
#define KINET_PAIRS_INL_H
#endif

#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// A bfloat16. Two in a row are a pair.
using Rounded = uint16_t;

/// The upper halves are the nearest bfloat16.
HWY_INLINE hn::Vec<hn::RebindToUnsigned<Floats>> round_bits(Vector x) {
  const hn::RebindToUnsigned<Floats> bits;
  const Vector rounded = hn::BitCast(Floats(), hn::BitCast(bits, x) + hn::Set(bits, 0x8000));
  return hn::BitCast(bits, hn::IfThenElse(hn::Eq(x, x), rounded, x));  // The carry could turn NaN into a number.
}

HWY_INLINE Vector pair_of(Vector low, Vector high) {
  const auto upper = hn::Set(hn::RebindToUnsigned<Floats>(), 0xFFFF0000);
  return hn::BitCast(Floats(), hn::Or(hn::ShiftRight<16>(round_bits(low)), hn::And(round_bits(high), upper)));
}

/// As `store` for floats, and it rounds.
HWY_INLINE void store(Vector value, Rounded* to, int count = lanes) {
  const hn::Rebind<Rounded, Floats> halves;
  const auto rounded = hn::TruncateTo(halves, hn::ShiftRight<16>(round_bits(value)));
  if (count >= lanes) return hn::StoreU(rounded, halves, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<Rounded, lanes> part;
  hn::StoreU(rounded, halves, part.data());
  std::memcpy(to, part.data(), count * sizeof(Rounded));
#else
  hn::BlendedStore(rounded, hn::FirstN(halves, count), halves, to);
#endif
}

/// As `copy_floats`, and it rounds.
HWY_INLINE void copy_floats(const float* from, int count, Rounded* to) {
  for_vectors(count, [&](int c, int left) KINET_VECTOR_BODY { store(load(from + c, left), to + c, left); });
}

/// After an odd number of rounded values, this completes the last pair.
HWY_INLINE void close_pairs(float* pairs, int count) {
  if (count % 2 != 0) std::memset(reinterpret_cast<Rounded*>(pairs) + count, 0, sizeof(Rounded));
}

HWY_INLINE void make_pairs(const float* from, int count, float* to) {
  copy_floats(from, count, reinterpret_cast<Rounded*>(to));
  close_pairs(to, count);
}

/// For a product that runs across rows, which may take them in any order. Each of the first `count` of `total` values
/// becomes a pair with the one `distance` further on, or with 0 if there is none.
HWY_INLINE void pair_in_place(float* values, int count, int distance, int total) {
  const int whole = std::clamp(total - distance, 0, count);
  for_vectors(whole, [&](int i, int left) KINET_VECTOR_BODY {
    store(pair_of(load(values + i, left), load(values + distance + i, left)), values + i, left);
  });
  for_vectors(count - whole, [&](int i, int left) KINET_VECTOR_BODY {
    store(pair_of(load(values + whole + i, left), hn::Zero(Floats())), values + whole + i, left);
  });
}

/// Pairs the first half of some rows with the second, and returns how many rows of pairs that makes.
HWY_INLINE int pair_rows(float* values, int rows, int pitch) {
  const int half = ceil_div(rows, 2);
  pair_in_place(values, half * pitch, half * pitch, rows * pitch);
  return half;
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

/// sum + a b, where the factors are operands of this kind.
template <Operands Kind>
HWY_INLINE Vector add_product(Vector a, Vector b, Vector sum) {
  if constexpr (Kind == Operands::float32) return hn::MulAdd(a, b, sum);
  return Kind == Operands::bfloat16 ? native_dot(a, b, sum) : simulated_dot(a, b, sum);
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
