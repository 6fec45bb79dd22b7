// The register-tiled product inside every dense convolution. The guard toggles, as in simd-inl.h.
#if defined(KINET_TILE_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_TILE_PRODUCT_INL_H
#undef KINET_TILE_PRODUCT_INL_H
#else
#define KINET_TILE_PRODUCT_INL_H
#endif

#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/cpu/support/pairs-inl.h>

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

constexpr bool has_32_registers = lanes == 16 || HWY_ARCH_ARM_A64;
constexpr int max_tile_vectors = has_32_registers ? 4 : 3;
constexpr int max_tile_rows = 8;
constexpr int whole_rows = 24;  // A multiple of the rows of every tile product.
constexpr int max_tile_floats = max_tile_rows * max_tile_vectors * lanes;

/// As many rows as leave registers for one row of the panel and one broadcast.
constexpr int tile_rows(int vectors) { return std::min(max_tile_rows, (has_32_registers ? 24 : 12) / vectors); }

/// The right-hand matrix is packed in panels of whole vectors of columns, as even as can be, zeros past its end.
class Panels {
 public:
  explicit Panels(int columns)
      : columns_(columns), vectors_(ceil_div(columns, lanes)), count_(ceil_div(vectors_, max_tile_vectors)) {}

  int count() const { return count_; }
  int columns() const { return columns_; }
  int padded_columns() const { return vectors_ * lanes; }
  int first(int panel) const { return panel * vectors_ / count_ * lanes; }
  int width(int panel) const { return first(panel + 1) - first(panel); }
  /// Without the padding.
  int used(int panel) const { return std::min(width(panel), columns_ - first(panel)); }
  int rows(int panel) const { return tile_rows(width(panel) / lanes); }

 private:
  int columns_;
  int vectors_;
  int count_;
};

/// The left-hand matrix is read in place. Row m is `runs` runs of `length` values: value k of run r is at
/// `start[m][r * run_stride + k * step]`.
struct TileRows {
  std::array<const float*, max_tile_rows> start;
  int runs;
  int64_t run_stride;
  int length;
  int64_t step;
  const float* ahead;  ///< If set, a cache line is fetched from here on with each step.
  bool accumulate;
};

/// Two ranges that will be needed soon.
struct Upcoming {
  const float *begin, *end, *second_begin, *second_end;

  /// The next so many cache lines of them, or null.
  const float* take(int lines) {
    if (begin >= end) *this = {second_begin, second_end};
    return begin < end ? std::exchange(begin, begin + int64_t{lines} * cache_line) : nullptr;
  }
};

/// Unless the operands are float32, each of their values is a pair.
template <int Vectors, Operands Kind = Operands::float32>
HWY_NOINLINE void tile_product(const TileRows& a, const float* HWY_RESTRICT panel, float* HWY_RESTRICT out) {
  constexpr int rows = tile_rows(Vectors);
  Vector sums[rows][Vectors];
#pragma GCC unroll 32
  for (int i = 0; i < rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] = a.accumulate ? load(out + ptrdiff_t{i} * lanes) : hn::Zero(Floats());
  const float* ahead = a.ahead != nullptr ? a.ahead : panel;
  const int advance = a.ahead != nullptr ? cache_line : 0;
  for (int run = 0; run < a.runs; ++run) {
    const int64_t end = run * a.run_stride + a.length * a.step;
    for (int64_t k = run * a.run_stride; k != end; k += a.step, panel += ptrdiff_t{Vectors} * lanes) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += advance;
      Vector b[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) b[v] = load(panel + ptrdiff_t{v} * lanes);
#pragma GCC unroll 8
      for (int m = 0; m < rows; ++m) {
        const Vector value = hn::Set(Floats(), a.start[m][k]);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums[m][v] = add_product<Kind>(value, b[v], sums[m][v]);
      }
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < rows * Vectors; ++i) store(sums[i / Vectors][i % Vectors], out + ptrdiff_t{i} * lanes);
}

HWY_NOINLINE inline void simulate_product(const TileRows& a, const float* panel, int width, float* out) {
  for (int i = 0; i < tile_rows(width / lanes) * width; i += lanes) {
    Vector sum = a.accumulate ? load(out + i) : hn::Zero(Floats());
    const float* b = panel + i % width;
    for (int run = 0; run < a.runs; ++run) {
      const float* row = a.start[i / width] + run * a.run_stride;
      for (int k = 0; k < a.length; ++k, b += width)
        sum = simulated_dot(hn::Set(Floats(), row[k * a.step]), load(b), sum);
    }
    store(sum, out + i);
  }
}

/// out[rows][width] = a times a panel of `width` columns.
template <Operands Kind = Operands::float32>
HWY_INLINE void tile_product(const TileRows& a, const float* panel, int width, float* out) {
  switch (width / lanes) {
    case 1:
      return tile_product<1, Kind>(a, panel, out);
    case 2:
      return tile_product<2, Kind>(a, panel, out);
    case 3:
      return tile_product<3, Kind>(a, panel, out);
    default:
      return tile_product<max_tile_vectors, Kind>(a, panel, out);
  }
}

HWY_INLINE void tile_product(Operands kind, const TileRows& a, const float* panel, int width, float* out) {
  if (kind == Operands::float32) return tile_product(a, panel, width, out);
  if constexpr (has_32_registers) {
    if (kind == Operands::bfloat16) return tile_product<Operands::bfloat16>(a, panel, width, out);
  }
  simulate_product(a, panel, width, out);
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
