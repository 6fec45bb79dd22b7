// The transforms of Winograd's convolution (Lavin and Gray, 2016). The guard toggles, as in simd-inl.h.
#if defined(KINET_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_WINOGRAD_INL_H
#undef KINET_WINOGRAD_INL_H
#else
#define KINET_WINOGRAD_INL_H
#endif

#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// Declare one with braces: on Arm, GCC cannot inline a vector's constructor into the implicit one here.
template <int N>
struct Line {
  Vector of[N];

  HWY_INLINE Vector& operator[](int i) { return of[i]; }
  HWY_INLINE const Vector& operator[](int i) const { return of[i]; }
};

HWY_INLINE Vector scaled(float factor, Vector x) { return hn::Mul(hn::Set(Floats(), factor), x); }
HWY_INLINE Vector plus(Vector sum, float factor, Vector x) { return hn::MulAdd(hn::Set(Floats(), factor), x, sum); }

/// Along one axis, `Tile` results of a filter are output(input(values) * filter(taps)). The two functions that
/// end in `_back` are the transposes, which give the filter's gradient.
template <int Tile>
struct Transforms;

/// At the points 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static constexpr int taps = 3;
  static HWY_INLINE Line<4> input(const Line<4>& d) { return {{d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]}}; }
  static HWY_INLINE Line<4> filter(const Line<3>& g) {
    return {{g[0], scaled(0.5F, g[0] + g[2] + g[1]), scaled(0.5F, g[0] + g[2] - g[1]), g[2]}};
  }
  static HWY_INLINE Line<2> output(const Line<4>& m) { return {{m[0] + m[1] + m[2], m[1] - m[2] + m[3]}}; }
  static HWY_INLINE Line<4> output_back(const Line<2>& y) { return {{y[0], y[0] + y[1], y[0] - y[1], y[1]}}; }
  static HWY_INLINE Line<3> filter_back(const Line<4>& u) {
    return {{plus(u[0], 0.5F, u[1] + u[2]), scaled(0.5F, u[1] - u[2]), plus(u[3], 0.5F, u[1] + u[2])}};
  }
};

/// At 0, a, -a, b, -b and infinity. These round about half as badly as the usual 1 and 2.
template <>
struct Transforms<4> {
  static constexpr int taps = 3;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;
  static constexpr float aa = a * a;
  static constexpr float bb = b * b;
  // One over the product of a point's distances to the others.
  static constexpr float for_0 = 1 / (aa * bb);
  static constexpr float for_a = 1 / (2 * aa * (aa - bb));
  static constexpr float for_b = 1 / (2 * bb * (bb - aa));

  static HWY_INLINE Line<6> input(const Line<6>& d) {
    const Vector even_a = plus(d[4], -bb, d[2]);
    const Vector odd_a = plus(d[3], -bb, d[1]);
    const Vector even_b = plus(d[4], -aa, d[2]);
    const Vector odd_b = plus(d[3], -aa, d[1]);
    return {{plus(plus(d[4], -aa - bb, d[2]), aa * bb, d[0]), plus(even_a, a, odd_a), plus(even_a, -a, odd_a),
             plus(even_b, b, odd_b), plus(even_b, -b, odd_b), plus(plus(d[5], -aa - bb, d[3]), aa * bb, d[1])}};
  }

  static HWY_INLINE Line<6> filter(const Line<3>& g) {
    const Vector even_a = scaled(for_a, plus(g[0], aa, g[2]));
    const Vector even_b = scaled(for_b, plus(g[0], bb, g[2]));
    return {{scaled(for_0, g[0]), plus(even_a, for_a * a, g[1]), plus(even_a, -for_a * a, g[1]),
             plus(even_b, for_b * b, g[1]), plus(even_b, -for_b * b, g[1]), g[2]}};
  }

  static HWY_INLINE Line<4> output(const Line<6>& m) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    return {{m[0] + even_a + even_b, plus(scaled(a, odd_a), b, odd_b), plus(scaled(aa, even_a), bb, even_b),
             plus(plus(m[5], aa * a, odd_a), bb * b, odd_b)}};
  }

  static HWY_INLINE Line<6> output_back(const Line<4>& y) {
    const Vector even_a = plus(y[0], aa, y[2]);
    const Vector odd_a = plus(y[1], aa, y[3]);
    const Vector even_b = plus(y[0], bb, y[2]);
    const Vector odd_b = plus(y[1], bb, y[3]);
    return {
        {y[0], plus(even_a, a, odd_a), plus(even_a, -a, odd_a), plus(even_b, b, odd_b), plus(even_b, -b, odd_b), y[3]}};
  }

  static HWY_INLINE Line<3> filter_back(const Line<6>& u) {
    const Vector even_a = scaled(for_a, u[1] + u[2]);
    const Vector even_b = scaled(for_b, u[3] + u[4]);
    return {{plus(even_a + even_b, for_0, u[0]), plus(scaled(for_a * a, u[1] - u[2]), for_b * b, u[3] - u[4]),
             plus(plus(u[5], aa, even_a), bb, even_b)}};
  }
};

/// At the same points, for two taps.
template <>
struct Transforms<5> : Transforms<4> {
  static constexpr int taps = 2;

  static HWY_INLINE Line<6> filter(const Line<2>& g) {
    const Vector even_a = scaled(for_a, g[0]);
    const Vector even_b = scaled(for_b, g[0]);
    return {{scaled(for_0, g[0]), plus(even_a, for_a * a, g[1]), plus(even_a, -for_a * a, g[1]),
             plus(even_b, for_b * b, g[1]), plus(even_b, -for_b * b, g[1]), g[1]}};
  }

  static HWY_INLINE Line<5> output(const Line<6>& m) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    return {{m[0] + even_a + even_b, plus(scaled(a, odd_a), b, odd_b), plus(scaled(aa, even_a), bb, even_b),
             plus(scaled(aa * a, odd_a), bb * b, odd_b), plus(plus(m[5], aa * aa, even_a), bb * bb, even_b)}};
  }
};

/// Applies `Transform` down the columns and then along the rows of a square. Entry i, counted row by row, comes from
/// `get(i)` and goes to `to + i * stride`.
template <int In, int Out, Line<Out> (*Transform)(const Line<In>&), class Get, class Operand>
HWY_INLINE void transform_square(const Get& get, Operand* HWY_RESTRICT to, int64_t stride) {
  Line<In> rows[Out]{};
#pragma GCC unroll 6
  for (int x = 0; x < In; ++x) {
    Line<In> column{};
#pragma GCC unroll 6
    for (int y = 0; y < In; ++y) column[y] = get(y * In + x);
    const Line<Out> result = Transform(column);
#pragma GCC unroll 6
    for (int y = 0; y < Out; ++y) rows[y][x] = result[y];
  }
#pragma GCC unroll 6
  for (int y = 0; y < Out; ++y) {
    const Line<Out> result = Transform(rows[y]);
#pragma GCC unroll 6
    for (int x = 0; x < Out; ++x, to += stride) store(result[x], to);
  }
}

/// Numbers the tiles of a batch, row by row.
struct Tiling {
  struct Place {
    int n, y, x;
  };

  int tile, down, across;
  int64_t count;

  Tiling(int side, int batch, int height, int width)
      : tile(side),
        down(ceil_div(height, side)),
        across(ceil_div(width, side)),
        count(int64_t{batch} * down * across) {}
  Place at(int64_t index) const {
    return {static_cast<int>(index / across / down), static_cast<int>(index / across % down) * tile,
            static_cast<int>(index % across) * tile};
  }
};

/// A square of an image's pixels, `step` apart from `corner` on. Those outside the image are `zeros`.
template <int Side>
struct Square {
  const float* pixels[Side * Side];
  int64_t next = 0;  ///< From a pixel to that of the next tile's square, if that is to be fetched ahead.

  HWY_INLINE Square(const Pixels<const float>& image, Tiling::Place corner, int step, const float* zeros) {
    const int reach = (Side - 1) * step;
    if (corner.y >= 0 && corner.x >= 0 && corner.y + reach < image.height && corner.x + reach < image.width) {
      const float* row = image.at(corner.n, corner.y, corner.x);
      const int64_t across = step * image.pitch;
      for (int i = 0; i < Side; ++i, row += across * image.width) {
        for (int j = 0; j < Side; ++j) pixels[i * Side + j] = row + j * across;
      }
      return;
    }
    for (int i = 0, y = corner.y; i < Side; ++i, y += step) {
      const bool row_inside = y >= 0 && y < image.height;
      const float* row = image.at(corner.n, row_inside ? y : 0, 0);
      for (int j = 0, x = corner.x; j < Side; ++j, x += step)
        pixels[i * Side + j] = row_inside && x >= 0 && x < image.width ? row + x * image.pitch : zeros;
    }
  }

  /// Transforms `count` channels from `first` on. Point i of them goes to `to + i * stride`, padded to whole vectors.
  template <int Out, Line<Out> (*Transform)(const Line<Side>&), class Operand>
  HWY_NOINLINE void transform(int first, int count, Operand* to, int64_t stride) const {
    int c = 0;
    const auto get = [&, ahead = next](int i) HWY_ATTR {
      if (i % Side >= 2) __builtin_prefetch(pixels[i] + first + c + ahead);  // Its first columns are among these.
      return load(pixels[i] + first + c);
    };
    for (; c + lanes <= count; c += lanes) transform_square<Side, Out, Transform>(get, to + c, stride);
    if (c == count) return;
    const int left = std::min(count - c, lanes - 1);
    transform_square<Side, Out, Transform>([&](int i) HWY_ATTR { return load(pixels[i] + first + c, left); }, to + c,
                                           stride);
  }
};

/// An odd number of cache lines, so that rows this far apart do not fight over one set of the cache.
inline int64_t spread(int64_t floats) { return (ceil_div<int64_t>(floats, cache_line) | 1) * cache_line; }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
