#pragma once

#include <kinet/kernels/pixels.h>

#include <cmath>

// Between the planes of a video's frame and one float32 RGB or RGBA image.
namespace kinet::kernels {

/// What the numbers of a video's samples mean.
struct Levels {
  float top;  ///< The highest level.
  float black;
  float span;  ///< From black to white.
  float neutral;
  float chroma_span;
  float red;  ///< The shares of red and blue in luma.
  float blue;
};

/// Y, U and V, or G, B and R, or grey alone, and maybe alpha.
template <class Byte>
struct Planes : Levels {
  Samples<Byte> first, second, third, alpha;
  int width;
  int height;
  int shift_x;  ///< A sample of U or V serves 2^shift_x columns and 2^shift_y rows.
  int shift_y;
  int colours;  ///< 1 or 3.
  bool yuv;
  bool wide;            ///< Samples are uint16.
  int chroma_step = 1;  ///< 2 if U and V take turns in one plane.
  int spare_bits = 0;   ///< Below the level, in each sample.

  KINET_HOST_DEVICE int chroma_width() const { return ((width - 1) >> shift_x) + 1; }
  KINET_HOST_DEVICE int chroma_height() const { return ((height - 1) >> shift_y) + 1; }
  int64_t bytes() const {
    return (wide ? 2 : 1) * (int64_t{width} * height * (alpha.data != nullptr ? 2 : 1) +
                             int64_t{colours - 1} * chroma_width() * chroma_height());
  }
};

/// A sample of U or V is repeated over its pixels, so that `PackPlanes` gives it back.
struct UnpackPlanes {
  Planes<const uint8_t> from;
  bool clamps;  ///< Without this, levels beyond black and white are kept.
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t y, Lanes lanes) const {
    if (from.wide) return unpack<uint16_t>(y, lanes);
    unpack<uint8_t>(y, lanes);
  }

  template <class Sample, class Lanes>
  KINET_HOST_DEVICE void unpack(int64_t y, Lanes lanes) const {
    const Sample* first = from.first.row<Sample>(y);
    const Sample* second = from.colours == 1 ? first : from.second.row<Sample>(y >> from.shift_y);
    const Sample* third = from.colours == 1 ? first : from.third.row<Sample>(y >> from.shift_y);
    const Sample* alpha = from.alpha.row<Sample>(y);
    const float gain = 1 / from.span;
    const float to_red = 2 * (1 - from.red) / from.chroma_span;
    const float to_blue = 2 * (1 - from.blue) / from.chroma_span;
    const float to_green = 1 / (1 - from.red - from.blue);
    float* pixels = out.at(0, y, 0);
    lanes.share(out.width, [&](int x) {
      const int shared = (x >> from.shift_x) * from.chroma_step;
      const float level = (static_cast<float>(first[x] >> from.spare_bits) - from.black) * gain;
      const auto u = static_cast<float>(second[shared] >> from.spare_bits);
      const auto v = static_cast<float>(third[shared] >> from.spare_bits);
      const float r = from.yuv ? level + to_red * (v - from.neutral) : (v - from.black) * gain;
      const float b = from.yuv ? level + to_blue * (u - from.neutral) : (u - from.black) * gain;
      const float g = from.yuv ? (level - from.red * r - from.blue * b) * to_green : level;
      float* pixel = pixels + x * out.pitch;
      pixel[0] = limited(r);
      pixel[1] = limited(g);
      pixel[2] = limited(b);
      if (out.channels == 4) pixel[3] = alpha != nullptr ? static_cast<float>(alpha[x]) / from.top : 1;
    });
  }

  KINET_HOST_DEVICE float limited(float value) const { return clamps ? lesser(greater(value, 0.0F), 1.0F) : value; }
};
KINET_DECLARE_RUN(UnpackPlanes);

/// A row is those of the image that share a row of U and V. An image without alpha is opaque.
struct PackPlanes {
  Pixels<const float> x;
  Planes<uint8_t> to;
  float* faults;                          ///< For each row, 0 if all its values are finite.
  const float* overflow_check = nullptr;  ///< If this one number is not finite, every row counts as faulty.

  int64_t rows() const { return to.chroma_height(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const int top = static_cast<int>(index) << to.shift_y;
    const float sum = to.wide ? pack<uint16_t>(top, lanes) : pack<uint8_t>(top, lanes);
    const float bad = lanes.total(std::isfinite(overflow_check == nullptr ? sum : sum + *overflow_check) ? 0.0F : 1.0F);
    if (lanes.leads()) faults[index] = bad;
  }

  /// Returns a sum over all the pixels.
  template <class Sample, class Lanes>
  KINET_HOST_DEVICE float pack(int top, Lanes lanes) const {
    // The mean of two levels rounds up, as in video codecs, on whichever side the way through RGB has left it.
    const auto level = [&](float value) {
      return static_cast<Sample>(static_cast<int>(value > 0 ? lesser(value, to.top) + 0.501F : 0) << to.spare_bits);
    };
    const int bottom = lesser(top + (1 << to.shift_y), x.height);
    // Without luma, the first plane is green.
    const float red = to.yuv || to.colours == 1 ? to.red : 0;
    const float blue = to.yuv || to.colours == 1 ? to.blue : 0;
    const auto luma_of = [&](float r, float g, float b) { return g + red * (r - g) + blue * (b - g); };
    float total = 0;
    for (int y = top; y < bottom; ++y) {
      const float* pixels = x.at(0, y, 0);
      Sample* first = to.first.row<Sample>(y);
      total += lanes.sum(x.width, [&](int i) {
        const float luma = luma_of(pixels[i * x.pitch], pixels[i * x.pitch + 1], pixels[i * x.pitch + 2]);
        first[i] = level(to.black + to.span * luma);
        return luma;
      });
      if (to.alpha.data == nullptr) continue;
      Sample* alpha = to.alpha.row<Sample>(y);
      lanes.each(x.width,
                 [&](int i) { alpha[i] = level(x.channels == 4 ? to.top * pixels[i * x.pitch + 3] : to.top); });
    }
    if (to.colours == 1) return total;
    Sample* second = to.second.row<Sample>(top >> to.shift_y);
    Sample* third = to.third.row<Sample>(top >> to.shift_y);
    const float from_blue = to.chroma_span / (2 * (1 - to.blue));
    const float from_red = to.chroma_span / (2 * (1 - to.red));
    lanes.share(to.chroma_width(), [&](int block) {
      const int left = block << to.shift_x;
      const int right = lesser(left + (1 << to.shift_x), x.width);
      float sums[3] = {};
      for (int y = top; y < bottom; ++y) {
        for (const float *pixel = x.at(0, y, left), *end = x.at(0, y, right); pixel != end; pixel += x.pitch) {
          for (int c = 0; c < 3; ++c) sums[c] += pixel[c];
        }
      }
      const float luma = luma_of(sums[0], sums[1], sums[2]);
      const float share = 1 / static_cast<float>((bottom - top) * (right - left));
      second[block * to.chroma_step] =
          level(to.yuv ? to.neutral + from_blue * (sums[2] - luma) * share : to.black + to.span * sums[2]);
      third[block * to.chroma_step] =
          level(to.yuv ? to.neutral + from_red * (sums[0] - luma) * share : to.black + to.span * sums[0]);
    });
    return total;
  }
};
KINET_DECLARE_RUN(PackPlanes);

}  // namespace kinet::kernels
