#pragma once

#include <kinet/kernels/maths.h>
#include <kinet/kernels/rows.h>

// Convolution of each channel on its own.
namespace kinet::kernels {

/// With an odd window, a stride of 1 and zero padding that keeps the size.
struct Depthwise {
  Pixels<const float> x;
  Pixels<const float> weight;  ///< [1, height, width, C]
  bool flipped;                ///< The taps in reverse, which gives the data gradient.
  const float* bias;           ///< These two may be left out. The residual may be `out`.
  Pixels<const float> residual;
  Pixels<float> out;
  bool gelu;  ///< Comes last. It needs a dense `out`.

  KINET_HOST_DEVICE const float* tap(int i, int j) const {
    return flipped ? weight.at(0, weight.height - 1 - i, weight.width - 1 - j) : weight.at(0, i, j);
  }
};
KINET_DECLARE_RUN(Depthwise);

// In a transposed one, tap (i, j) links pixel (y, x) of a narrow image to stride (y, x) + (i, j) - padding of a wide
// one.

struct DepthwiseTransposed {
  Pixels<const float> x;
  Pixels<const float> weight;  ///< [1, height, width, C]
  int stride;
  int padding;
  Pixels<const float> residual;  ///< May be left out.
  Pixels<float> out;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto at = out.place(pixel);
    float* to = out.at(pixel);
    if (residual) lanes.each(x.channels, [&](int c) { to[c] = residual(pixel, c); });
    if (!residual) lanes.each(x.channels, [&](int c) { to[c] = 0; });
    for (int y = (at.y + padding) / stride, i = (at.y + padding) % stride; y >= 0 && i < weight.height;
         --y, i += stride) {
      for (int u = (at.x + padding) / stride, j = (at.x + padding) % stride; u >= 0 && j < weight.width;
           --u, j += stride) {
        if (y >= x.height || u >= x.width) continue;
        lanes.each(x.channels,
                   [to, from = x.at(at.n, y, u), tap = weight.at(0, i, j)](int c) { to[c] += tap[c] * from[c]; });
      }
    }
  }
};
KINET_DECLARE_RUN(DepthwiseTransposed);

/// Accumulates its data gradient.
struct DepthwiseStrided {
  Pixels<const float> d_out;
  Pixels<const float> weight;
  int stride;
  int padding;
  Pixels<float> d_x;

  int64_t rows() const { return d_x.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto at = d_x.place(pixel);
    const int top = at.y * stride - padding;
    const int left = at.x * stride - padding;
    for (int i = greater(-top, 0); i < lesser(weight.height, d_out.height - top); ++i) {
      for (int j = greater(-left, 0); j < lesser(weight.width, d_out.width - left); ++j) {
        lanes.each(d_x.channels, [to = d_x.at(pixel), from = d_out.at(at.n, top + i, left + j),
                                  tap = weight.at(0, i, j)](int c) { to[c] += tap[c] * from[c]; });
      }
    }
  }
};
KINET_DECLARE_RUN(DepthwiseStrided);

/// The weight gradient of either kind that comes from each row of the narrow images.
struct DepthwiseRowGradients {
  Pixels<const float> wide;  ///< One of these two is values, and the other a gradient.
  Pixels<const float> narrow;
  int stride;
  int pad_y;
  int pad_x;
  Pixels<float> out;  ///< [N H, height, width, C]

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto tap = out.place(index);
    const int n = tap.n / narrow.height;
    const int y = tap.n % narrow.height;
    const int wide_y = y * stride + tap.y - pad_y;
    const int right = tap.x - pad_x;
    const int begin = ceil_div(greater(-right, 0), stride);
    const int end = lesser(narrow.width, ceil_div(greater(wide.width - right, 0), stride));
    const auto terms = [&](int k) {
      return [a = wide.at(n, wide_y, (begin + k) * stride + right), b = narrow.at(n, y, begin + k)](int c) {
        return a[c] * b[c];
      };
    };
    lanes.columns(wide.channels, wide_y >= 0 && wide_y < wide.height ? end - begin : 0, terms,
                  [&](int c, float sum) { out(index, c) = sum; });
  }
};
KINET_DECLARE_RUN(DepthwiseRowGradients);

}  // namespace kinet::kernels
