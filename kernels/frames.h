#pragma once

#include <kinet/kernels/maths/rows.h>

#include <cmath>

// Reducing and comparing whole frames, which are single float32 images.
namespace kinet::kernels {

/// The mean colour of each square of `factor` pixels a side. Those at the far edges may be smaller. A row is one
/// square.
struct Shrink {
  /// A frame with alpha is laid over this colour. Few things have it, so their outlines show, be they black or white.
  KINET_HOST_DEVICE static constexpr float ground(int c) { return c == 0 ? 0.8F : c == 1 ? 0.3F : 0.65F; }

  Pixels<const float> x;
  int factor;
  Pixels<float> out;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t square, Lanes lanes) const {
    const int top = static_cast<int>(square) / out.width * factor;
    const int left = static_cast<int>(square) % out.width * factor;
    const int height = lesser(factor, x.height - top);
    const int width = lesser(factor, x.width - left);
    float sums[3] = {};
    for (int y = top; y < top + height; ++y) {
      lanes.share(width, [&, first = x.at(0, y, left)](int i) {
        const float* pixel = first + i * x.pitch;
        for (int c = 0; c < 3; ++c)
          sums[c] += x.channels == 4 ? pixel[3] * pixel[c] + (1 - pixel[3]) * ground(c) : pixel[c];
      });
    }
    for (int c = 0; c < 3; ++c) {
      const float total = lanes.total(sums[c]);
      if (lanes.leads()) out(square, c) = total / static_cast<float>(height * width);
    }
  }
};
KINET_DECLARE_RUN(Shrink);

/// For each i below `count`, the share of the pixels that move by more than `length` * 2^i between the two frames.
struct CountFastPixels {
  Pixels<const float> flow;  ///< To the first frame, and to the last.
  float length;
  int count;
  float* out;

  int64_t rows() const { return count; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const float limit = length * static_cast<float>(1 << index);
    const float fast = lanes.sum(static_cast<int>(flow.count()), [&](int pixel) {
      const float across = flow(pixel, 2) - flow(pixel, 0);
      const float down = flow(pixel, 3) - flow(pixel, 1);
      return across * across + down * down > limit * limit ? 1.0F : 0.0F;
    });
    if (lanes.leads()) out[index] = fast / static_cast<float>(flow.count());
  }
};
KINET_DECLARE_RUN(CountFastPixels);

/// A frame as a tracker's network gets it: resampled in whole levels as OpenCV's `warpAffine` does, black outside, and
/// then BGR less a mean over a deviation. A second image of `out` gets the mirror image.
struct FitFrame {
  Pixels<const float> frame;
  float white;             ///< The frame's highest level.
  const float* positions;  ///< In the frame, in 32nds of a pixel: of each column of `out`, then of each row.
  float means[3];
  float deviations[3];
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t y, Lanes lanes) const {
    const auto down = static_cast<int>(positions[out.width + y]);
    lanes.share(out.width, [&](int x) {
      const auto across = static_cast<int>(positions[x]);
      int sums[3] = {512, 512, 512};
      float spoilt = 0;  // NaN if a value is not finite.
      for (int corner = 0; corner < 4; ++corner) {
        const int i = (down >> 5) + corner / 2;
        const int j = (across >> 5) + corner % 2;
        if (i < 0 || i >= frame.height || j < 0 || j >= frame.width) continue;
        const int weight =
            (corner / 2 == 0 ? 32 - (down & 31) : down & 31) * (corner % 2 == 0 ? 32 - (across & 31) : across & 31);
        for (int c = 0; c < 3; ++c) {
          const float value = frame.at(0, i, j)[2 - c];
          // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative.
          sums[c] += weight * static_cast<int>(white * (value > 0 ? lesser(value, 1.0F) : 0) + 0.5F);
          spoilt += 0 * value;
        }
      }
      for (int c = 0; c < 3; ++c) {
        const float value = (static_cast<float>(sums[c] >> 10) / white - means[c]) / deviations[c] + spoilt;
        out.at(0, y, x)[c] = value;
        if (out.batch == 2) out.at(1, y, out.width - 1 - x)[c] = value;
      }
    });
  }
};
KINET_DECLARE_RUN(FitFrame);

}  // namespace kinet::kernels
