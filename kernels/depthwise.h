#pragma once

#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/rows.h>

// Convolution of each channel on its own.
namespace kinet::kernels {

/// With an odd window, a stride of 1 and zero padding that keeps the size.
struct Depthwise {
  Activations<const float> x;
  Pixels<const float> weight;  ///< [1, height, width, C]
  bool flipped;                ///< The taps in reverse, which gives the data gradient.
  const float* bias;           ///< These two may be left out. The residual may be `out`.
  Activations<const float> residual;
  Activations<float> out;
  bool gelu;                  ///< Comes last.
  Activations<float> before;  ///< For a GPU: gets the input of the GELU.
};
KINET_DECLARE_RUN(Depthwise);

// In a transposed one, tap (i, j) links pixel (y, x) of an output image to stride (y, x) + (i, j) - padding of an input
// one.

struct DepthwiseTransposed {
  Activations<const float> x;
  Pixels<const float> weight;  ///< [1, height, width, C]
  int stride;
  int padding;
  Activations<const float> residual;  ///< May be left out.
  Activations<float> out;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  void row(int64_t pixel, Lanes lanes) const {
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
  Activations<const float> d_out;
  Pixels<const float> weight;
  int stride;
  int padding;
  Activations<float> d_x;

  int64_t rows() const { return d_x.count(); }
  template <class Lanes>
  void row(int64_t pixel, Lanes lanes) const {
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

/// Accumulates the weight gradient of either kind.
struct DepthwiseWeightGradient {
  Activations<const float> input;  ///< One of these two is values, and the other a gradient.
  Activations<const float> output;
  int stride;
  int pad_y;
  int pad_x;
  Strided<float> d_weight;  ///< [1, height, width, C]
  float* d_bias = nullptr;  ///< Gets the sum of `output`.
  Depthwise also{};         ///< For a GPU: the data gradient, which then takes no launch of its own.
};
KINET_DECLARE_RUN(DepthwiseWeightGradient);

}  // namespace kinet::kernels
