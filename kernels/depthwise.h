#pragma once

#include <kinet/kernels/rows.h>

// Convolution of each channel on its own, with an odd window, a stride of 1 and zero padding that keeps the size.
namespace kinet::kernels {

struct Depthwise {
  Pixels<const float> x;
  Pixels<const float> weight;  ///< [1, height, width, C]
  bool flipped;                ///< The taps in reverse, which gives the data gradient.
  const float* bias;           ///< These two may be left out. The residual may be `out`.
  Pixels<const float> residual;
  Pixels<float> out;

  KINET_HOST_DEVICE const float* tap(int i, int j) const {
    return flipped ? weight.at(0, weight.height - 1 - i, weight.width - 1 - j) : weight.at(0, i, j);
  }
};
KINET_DECLARE_RUN(Depthwise);

/// The weight gradient that comes from each row of the images.
struct DepthwiseRowGradients {
  Pixels<const float> x;
  Pixels<const float> d_out;
  Pixels<float> out;  ///< [N H, height, width, C]

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto tap = out.place(index);
    const int n = tap.n / x.height;
    const int y = tap.n % x.height;
    const int down = tap.y - out.height / 2;
    const int right = tap.x - out.width / 2;
    const int begin = greater(-right, 0);
    const int count = y + down >= 0 && y + down < x.height ? lesser(x.width, x.width - right) - begin : 0;
    const auto terms = [&](int k) {
      return [in = x.at(n, y + down, begin + k + right), d_y = d_out.at(n, y, begin + k)](int c) {
        return in[c] * d_y[c];
      };
    };
    lanes.columns(x.channels, count, terms, [&](int c, float sum) { out(index, c) = sum; });
  }
};
KINET_DECLARE_RUN(DepthwiseRowGradients);

}  // namespace kinet::kernels
