#pragma once

#include <kinet/core/host_device.h>

#include <cmath>

namespace kinet::kernels {

/// The two samples of an axis on either side of a position, which is clamped to the axis.
struct Between {
  int low;
  int high;
  float fraction;  ///< The weight of `high`. NaN for a NaN position, which spoils the value but never the address.
  bool inside;     ///< Strictly, so that moving the position changes the value.

  KINET_HOST_DEVICE Between(float position, int length) {
    const auto last = static_cast<float>(length - 1);
    inside = position > 0 && position < last;
    const float clamped = position > 0 ? lesser(position, last) : 0;
    low = lesser(static_cast<int>(clamped), length - 1);
    high = lesser(low + 1, length - 1);
    fraction = std::isnan(position) ? position : clamped - static_cast<float>(low);
  }

  KINET_HOST_DEVICE float mix(float at_low, float at_high) const {
    return (1 - fraction) * at_low + fraction * at_high;
  }
};

/// The four pixels around a position.
template <class T>
struct Corners {
  Between y;
  Between x;
  T* top_left;
  T* top_right;
  T* bottom_left;
  T* bottom_right;

  template <class Image>
  KINET_HOST_DEVICE Corners(const Image& image, int n, Between rows, Between columns)
      : y(rows),
        x(columns),
        top_left(image.at(n, y.low, x.low)),
        top_right(image.at(n, y.low, x.high)),
        bottom_left(image.at(n, y.high, x.low)),
        bottom_right(image.at(n, y.high, x.high)) {}

  KINET_HOST_DEVICE float value(int64_t c) const {
    return y.mix(x.mix(top_left[c], top_right[c]), x.mix(bottom_left[c], bottom_right[c]));
  }
  KINET_HOST_DEVICE float slope_x(int64_t c) const {
    return y.mix(top_right[c] - top_left[c], bottom_right[c] - bottom_left[c]);
  }
  KINET_HOST_DEVICE float slope_y(int64_t c) const {
    return x.mix(bottom_left[c] - top_left[c], bottom_right[c] - top_right[c]);
  }
  /// Calls `visit(pixel, weight)` for each corner.
  template <class Visit>
  KINET_HOST_DEVICE void for_each(const Visit& visit) const {
    visit(top_left, (1 - y.fraction) * (1 - x.fraction));
    visit(top_right, (1 - y.fraction) * x.fraction);
    visit(bottom_left, y.fraction * (1 - x.fraction));
    visit(bottom_right, y.fraction * x.fraction);
  }
};

}  // namespace kinet::kernels
