// What kernels/packets/sampling-inl.h asks of a backend. The guard toggles, as in simd-inl.h.
#if defined(KINET_PACKETS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_PACKETS_INL_H
#undef KINET_PACKETS_INL_H
#else
#define KINET_PACKETS_INL_H
#endif

#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

#define KINET_PACKET inline

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE::packets {

// The compiler's own vectors have the operators of numbers, `?:` among them.
using Real = float __attribute__((vector_size(lanes * sizeof(float))));
using Int = int32_t __attribute__((vector_size(lanes * sizeof(float))));
using Mask = Int;
struct Quad {
  Real of[4];
};

template <class To, class From>
HWY_INLINE To recast(const From& from) {
  To to{};
  hwy::CopyBytes<sizeof(To)>(&from, &to);
  return to;
}
HWY_INLINE Vector to_vector(Real value) { return load(reinterpret_cast<const float*>(&value)); }

HWY_INLINE bool any(Mask mask) { return !hn::AllFalse(Floats(), hn::MaskFromVec(to_vector(recast<Real>(mask)))); }
HWY_INLINE bool all(Mask mask) { return !any(~mask); }
HWY_INLINE Real splat(float value) { return value - Real{}; }
HWY_INLINE Real to_real(Int value) { return __builtin_convertvector(value, Real); }
HWY_INLINE Int to_int(Real value) { return __builtin_convertvector(value, Int); }
HWY_INLINE Real absolute(Real value) { return recast<Real>(recast<Int>(value) & INT32_MAX); }
HWY_INLINE Real square_root(Real value) { return recast<Real>(hn::Sqrt(to_vector(value))); }
HWY_INLINE Mask is_nan(Real value) { return !(value <= INFINITY); }
HWY_INLINE Int lane_numbers() { return to_int(recast<Real>(hn::Iota(Floats(), 0))); }

/// One of the two may be a number.
template <class A, class B>
HWY_INLINE auto lesser(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
HWY_INLINE auto greater(A a, B b) {
  return a < b ? b : a;
}

/// A packet's lanes in memory, from where they are quicker to take one by one.
template <class T, class Packet>
HWY_INLINE std::array<T, lanes> spill(Packet packet) {
  auto values = recast<std::array<T, lanes>>(packet);
  asm("" : "+m"(values));
  return values;
}

HWY_INLINE Int offset_of(const Pixels<const float>& image, Int x, Int y) {
  return (y * image.width + x) * static_cast<int32_t>(image.pitch);
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Quad load_quads(const float* from, const std::array<int32_t, lanes>& offsets) {
  from += offsets[0];
  return {{splat(from[0]), splat(from[1]), splat(from[2]), splat(from[3])}};
}
#else
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_every_fourth(const float* from, const int32_t* offsets) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(Tag(), from + *offsets);
  } else {
    return hn::Combine(Tag(), load_every_fourth<hn::Half<Tag>>(from, offsets + hn::MaxLanes(Tag()) / 2),
                       load_every_fourth<hn::Half<Tag>>(from, offsets));
  }
}

/// The four floats at each lane's offset. Loading and transposing them is several times as fast as four gathers.
HWY_INLINE Quad load_quads(const float* from, const std::array<int32_t, lanes>& offsets) {
  const auto row = [&](int i) KINET_VECTOR_BODY { return load_every_fourth<Floats>(from, offsets.data() + i); };
  const Floats tag;
  const Vector rows[4]{row(0), row(1), row(2), row(3)};
  const Vector a = hn::InterleaveLower(tag, rows[0], rows[2]);
  const Vector b = hn::InterleaveLower(tag, rows[1], rows[3]);
  const Vector c = hn::InterleaveUpper(tag, rows[0], rows[2]);
  const Vector d = hn::InterleaveUpper(tag, rows[1], rows[3]);
  return {{recast<Real>(hn::InterleaveLower(tag, a, b)), recast<Real>(hn::InterleaveUpper(tag, a, b)),
           recast<Real>(hn::InterleaveLower(tag, c, d)), recast<Real>(hn::InterleaveUpper(tag, c, d))}};
}
#endif

HWY_NOINLINE inline Quad fetch_exactly(const float* from, const std::array<int32_t, lanes>& offsets, int channels) {
  Quad quad{};
  for (int c = 0; c < channels; ++c) {
    for (int lane = 0; lane < lanes; ++lane) quad.of[c][lane] = from[offsets[lane] + c];
  }
  return quad;
}

HWY_INLINE int32_t floats_of(const Pixels<const float>& image) {
  return static_cast<int32_t>(std::min<int64_t>((image.per_image() - 1) * image.pitch + image.channels, INT32_MAX));
}

#if HWY_TARGET == HWY_AVX3
/// Neighbouring pixels mostly read neighbouring floats, and AVX-512 picks any of 64 with two shuffles.
struct Stretch {
  __m512 parts[4];

  /// Whether `count` floats at each offset lie in the stretch that begins at the first.
  static HWY_INLINE bool holds(const Pixels<const float>& image, Int offsets, int count) {
    const int32_t first = offsets[0];
    return first <= floats_of(image) - 64 &&
           _mm512_cmpgt_epu32_mask(recast<__m512i>(offsets - first), _mm512_set1_epi32(64 - count)) == 0;
  }
  static HWY_INLINE Stretch at(const float* from) {
    return {
        {_mm512_loadu_ps(from), _mm512_loadu_ps(from + 16), _mm512_loadu_ps(from + 32), _mm512_loadu_ps(from + 48)}};
  }
  HWY_INLINE Real operator[](Int places) const {
    const auto index = recast<__m512i>(places);
    return recast<Real>(_mm512_mask_blend_ps(_mm512_test_epi32_mask(index, _mm512_set1_epi32(32)),
                                             _mm512_permutex2var_ps(parts[0], index, parts[1]),
                                             _mm512_permutex2var_ps(parts[2], index, parts[3])));
  }
};
#endif

template <int N>
HWY_INLINE Quad fetch(const Pixels<const float>& image, int n, Int x, Int y) {
  const Int offsets = offset_of(image, x, y);
#if HWY_TARGET == HWY_AVX3
  if (HWY_LIKELY(Stretch::holds(image, offsets, N))) {
    const Stretch stretch = Stretch::at(image.at(n, 0, 0) + offsets[0]);
    Quad quad{};
    for (int c = 0; c < N; ++c) quad.of[c] = stretch[offsets - offsets[0] + c];
    return quad;
  }
#endif
  if (N < 4 && HWY_UNLIKELY(any(offsets > floats_of(image) - 4)))
    return fetch_exactly(image.at(n, 0, 0), spill<int32_t>(offsets), N);
  return load_quads(image.at(n, 0, 0), spill<int32_t>(offsets));
}

/// The weighted sum of four rows of four adjacent pixels of a dense RGB image.
HWY_INLINE Quad weigh_square(const Pixels<const float>& image, int n, Int left, const Real (&across)[4],
                             const Int (&rows)[4], const Real (&down)[4]) {
  const float* from = image.at(n, 0, 0);
  // The lowest row is new, and the processor loses track of it among so many.
  const float* ahead = from + offset_of(image, left, rows[3])[0] + 4 * 3 * lanes;
  for (int i = 0; i < 3 * lanes; i += cache_line) __builtin_prefetch(ahead + i);
  Quad colour{};
#if HWY_TARGET == HWY_AVX3
  if (const Int lowest = offset_of(image, left, rows[3]);
      Stretch::holds(image, lowest, 12) && all(rows[1] == rows[1][0])) {
    Real sums[12]{};
    for (int j = 0; j < 4; ++j) {
      const Stretch stretch = Stretch::at(image.at(n, rows[j][0], left[0]));
#pragma GCC unroll 12
      for (int k = 0; k < 12; ++k) sums[k] += down[j] * stretch[(left - left[0]) * 3 + k];
    }
#pragma GCC unroll 12
    for (int k = 0; k < 12; ++k) colour.of[k % 3] += across[k / 3] * sums[k];
    return colour;
  }
#endif
  std::array<int32_t, lanes> offsets[4];
  std::array<float, lanes> weights[4];
  for (int j = 0; j < 4; ++j) {
    offsets[j] = spill<int32_t>(offset_of(image, left, rows[j]));
    weights[j] = spill<float>(down[j]);
  }
  HWY_ALIGN float columns[lanes * cache_line];
  for (int lane = 0; lane < lanes; ++lane) {
    for_vectors(12, [&](int c, int count) KINET_VECTOR_BODY {
      Vector sum = hn::Set(Floats(), weights[0][lane]) * load(from + offsets[0][lane] + c, count);
      for (int j = 1; j < 4; ++j)
        sum = hn::MulAdd(hn::Set(Floats(), weights[j][lane]), load(from + offsets[j][lane] + c, count), sum);
      store(sum, columns + lane * cache_line + c);
    });
  }
  std::array<int32_t, lanes> starts{};
  for (int lane = 0; lane < lanes; ++lane) starts[lane] = lane * cache_line;
  const Quad parts[3]{load_quads(columns, starts), load_quads(columns + 4, starts), load_quads(columns + 8, starts)};
#pragma GCC unroll 12
  for (int k = 0; k < 12; ++k) colour.of[k % 3] += across[k / 3] * parts[k / 4].of[k % 4];
  return colour;
}

/// The pixels are those that `run_packets` gave.
template <class... Values>
HWY_INLINE void put(const Pixels<float>& image, int n, Int x, Int y, Values... values) {
  if constexpr (constexpr int count = sizeof...(values); count == 3 || count == 4) {
    if (image.pitch == count && x[lanes - 1] - x[0] == lanes - 1) {
      if constexpr (count == 3) hn::StoreInterleaved3(to_vector(values)..., Floats(), image.at(n, y[0], x[0]));
      if constexpr (count == 4) hn::StoreInterleaved4(to_vector(values)..., Floats(), image.at(n, y[0], x[0]));
      return;
    }
  }
  const auto offsets = spill<int32_t>(offset_of(image.readable(), x, y));
  const std::array<float, lanes> channels[]{spill<float>(values)...};
  float* to = image.at(n, 0, 0);
  for (int lane = 0; lane < lanes; ++lane) {
    for (size_t c = 0; c < sizeof...(values); ++c) to[offsets[lane] + c] = channels[c][lane];
  }
}

/// At the end of a row, the spare lanes repeat its last pixel.
template <class Kernel>
void run_packets(CpuStream& stream, const Kernel& kernel) {
  if (kernel.out.per_image() > 1 << 28)  // An offset has 31 bits, and a pixel up to eight floats.
    fail("a frame of ", kernel.out.width, "x", kernel.out.height, " has too many pixels. Give smaller frames.");
  for_rows(stream, kernel.out, 16, [&](int n, int y) HWY_ATTR {
    const Kernel local = kernel;  // So that no store can change its fields.
    const int width = local.out.width;
    for (int x = 0; x < width; x += lanes) local.make(n, lesser(lane_numbers() + x, width - 1), Int{} + y);
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE::packets
HWY_AFTER_NAMESPACE();

#endif
