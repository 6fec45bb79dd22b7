#pragma once

#include <kinet/kernels/maths/bilinear.h>
#include <kinet/kernels/maths/views.h>

namespace kinet::kernels {

/// The four samples of an axis around a position, with their weights. The border repeats.
struct Taps {
  int places[4];
  float weights[4];

  /// With a `sharpness` of 0 this is linear, with 1 Catmull and Rom's spline, and with 1.5 PyTorch's bicubic.
  KINET_HOST_DEVICE static Taps sharp(float position, int length, float sharpness) {
    const Between at(position, length);
    const float t = at.fraction;
    const float s = 1 - t;
    const float dip = -sharpness * t * s / 2;
    return with_ends(at, length, dip * s, dip * t);
  }

  /// The cubic B-spline. It blurs a little, and unlike bilinear sampling by as much between pixels as on them.
  KINET_HOST_DEVICE static Taps smooth(float position, int length) {
    const Between at(position, length);
    const float t = at.fraction;
    const float s = 1 - t;
    return with_ends(at, length, s * s * s * (1.0F / 6), t * t * t * (1.0F / 6));
  }

  /// The inner weights follow from the outer two, since a ramp must stay as it is.
  KINET_HOST_DEVICE static Taps with_ends(const Between& at, int length, float before, float after) {
    return {{greater(at.low - 1, 0), at.low, at.high, lesser(at.low + 2, length - 1)},
            {before, 1 - at.fraction - 2 * before + after, at.fraction - 2 * after + before, after}};
  }
};

struct Rgb {
  float r, g, b;

  KINET_HOST_DEVICE void add(float weight, const Rgb& other) {
    r += weight * other.r;
    g += weight * other.g;
    b += weight * other.b;
  }
};

KINET_HOST_DEVICE Rgb sample_cubic(const Pixels<const float>& image, int n, const Taps& rows, const Taps& columns) {
  Rgb colour{};
#ifndef __CUDA_ARCH__
  // Away from the border a row's taps are twelve floats on end, which a CPU takes as vectors.
  if (image.pitch == 3 && columns.places[3] - columns.places[0] == 3) {
    const auto row = [&](int j) { return image.at(n, rows.places[j], columns.places[0]); };
    const float* of[4]{row(0), row(1), row(2), row(3)};
    const float* weights = rows.weights;
    float sums[12];
    KINET_SIMD(simdlen(4))
    for (int k = 0; k < 12; ++k)
      sums[k] = (weights[0] * of[0][k] + weights[1] * of[1][k]) + (weights[2] * of[2][k] + weights[3] * of[3][k]);
    for (size_t i = 0; i < 4; ++i) colour.add(columns.weights[i], {sums[3 * i], sums[3 * i + 1], sums[3 * i + 2]});
    return colour;
  }
#endif
  for (int j = 0; j < 4; ++j) {
    const float* row = image.at(n, rows.places[j], 0);
    Rgb along{};
    for (int i = 0; i < 4; ++i) {
      const float* pixel = row + columns.places[i] * image.pitch;
      along.add(columns.weights[i], {pixel[0], pixel[1], pixel[2]});
    }
    colour.add(rows.weights[j], along);
  }
  return colour;
}

}  // namespace kinet::kernels
