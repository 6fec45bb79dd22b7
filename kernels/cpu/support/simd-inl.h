// Vector helpers. The guard toggles, so that the file is read once per instruction set.
#if defined(KINET_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_SIMD_INL_H
#undef KINET_SIMD_INL_H
#else
#define KINET_SIMD_INL_H
#endif

#include <hwy/highway.h>
#include <kinet/kernels/maths/views.h>

#include <algorithm>
#include <array>

/// For a lambda in a vector loop.
#define KINET_VECTOR_BODY HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
/// A constant, because the build leaves out instruction sets whose vectors have no fixed size.
constexpr int lanes = static_cast<int>(hn::MaxLanes(Floats()));
constexpr int cache_line = 16;  // In floats.

/// The first `count` floats, or a whole vector if there are more. Touches nothing beyond them.
HWY_INLINE Vector load(const float* from, int count = lanes) {
  if (count >= lanes) return hn::LoadU(Floats(), from);
#if HWY_MEM_OPS_MIGHT_FAULT && (HWY_TARGET != HWY_AVX2 || HWY_IS_ASAN || HWY_IS_TSAN)
  std::array<float, lanes> part{};
  std::copy_n(from, count, part.data());
  return hn::LoadU(Floats(), part.data());
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#endif
}

HWY_INLINE void store(Vector value, float* to, int count = lanes) {
  if (count >= lanes) return hn::StoreU(value, Floats(), to);
#if HWY_MEM_OPS_MIGHT_FAULT && (HWY_TARGET != HWY_AVX2 || HWY_IS_ASAN || HWY_IS_TSAN)
  std::array<float, lanes> part;
  hn::StoreU(value, Floats(), part.data());
  std::copy_n(part.data(), count, to);
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

/// The first `count` of floats that lie `step` apart, and zeros.
HWY_INLINE Vector gather(const float* from, int64_t step, int count) {
  if (step == 1) return load(from, count);
  const hn::RebindToSigned<Floats> indices;
  if (count >= lanes && step < INT32_MAX / lanes) {
    return hn::GatherIndex(Floats(), from, hn::Mul(hn::Iota(indices, 0), hn::Set(indices, static_cast<int32_t>(step))));
  }
  std::array<float, lanes> part{};
  for (int i = 0; i < std::min(count, lanes); ++i) part[i] = from[i * step];
  return load(part.data());
}

/// Calls `body(c, left)` for the vectors of `count` values. `left` is the constant `lanes` in all calls but the last.
template <class Body>
HWY_INLINE void for_vectors(int count, const Body& body) {
  int c = 0;
  for (; c + lanes <= count; c += lanes) body(c, lanes);
  if (c < count) body(c, std::min(count - c, lanes - 1));
}

/// `to` may be `from`.
HWY_INLINE void copy_floats(const float* from, int count, float* to) {
  for_vectors(count, [&](int c, int left) KINET_VECTOR_BODY { store(load(from + c, left), to + c, left); });
}

/// Calls `body(channels)`, with a constant for the few channels of a flow or a picture. Loops over those then unroll.
template <class Body>
HWY_INLINE void with_channels(int channels, const Body& body) {
  if (channels == 2) return body(std::integral_constant<int, 2>());
  if (channels == 3) return body(std::integral_constant<int, 3>());
  channels == 4 ? body(std::integral_constant<int, 4>()) : body(channels);
}

/// Calls `body(c)` for each of those channels. The calls are independent.
template <class Channels, class Body>
HWY_INLINE void each_channel(Channels channels, const Body& body) {
  const int count = channels;
  if constexpr (std::is_same_v<Channels, int>) {
    KINET_SIMD()
    for (int c = 0; c < count; ++c) body(c);
  } else {
#pragma GCC unroll 4
    for (int c = 0; c < count; ++c) body(c);
  }
}

HWY_INLINE float sum_of_lanes(Vector x) { return hn::GetLane(hn::SumOfLanes(Floats(), x)); }

/// With `Count` = `lanes`, lane i is the sum of the lanes of `term(i)`. The terms share the shuffles. With fewer, each
/// has `lanes / Count` partial sums.
template <int Count = lanes, class Term>
HWY_INLINE Vector sums_of_lanes(const Term& term, int first = 0) {
  if constexpr (Count == 1) {
    return term(first);
  } else {
    const auto low = sums_of_lanes<Count / 2>(term, first);
    const auto high = sums_of_lanes<Count / 2>(term, first + Count / 2);
    const hn::DFromV<decltype(term(first))> tag;
    return ConcatEven(tag, high, low) + ConcatOdd(tag, high, low);  // A single lane has no such functions.
  }
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
