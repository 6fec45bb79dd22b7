#pragma once

#include <kinet/kernels/maths/bilinear.h>
#include <kinet/kernels/maths/views.h>

// What the steps that compose a new frame share. Frames are single RGB or RGBA images.
namespace kinet::kernels {

struct Colour {
  float r, g, b, a;

  // Distances, in 8-bit levels.
  static constexpr float same = 3;    ///< Compression leaves about this much.
  static constexpr float faint = 10;  ///< No object is lost by a change under this.
  static constexpr float distinct = 24;

  KINET_HOST_DEVICE Colour towards(const Colour& other, float share) const {
    return {r + share * (other.r - r), g + share * (other.g - g), b + share * (other.b - b), a + share * (other.a - a)};
  }
  KINET_HOST_DEVICE float luma() const { return 76.2F * r + 149.7F * g + 29.1F * b; }
  /// Colour counts less than luma, since video blurs it across edges.
  KINET_HOST_DEVICE float distance(const Colour& other) const {
    const float colour = greater(fabsf(r - other.r), fabsf(b - other.b));
    return greater(greater(fabsf(luma() - other.luma()), 64 * colour), 255 * fabsf(a - other.a));
  }
};

struct Shift {
  float x, y;

  KINET_HOST_DEVICE Shift operator+(const Shift& other) const { return {x + other.x, y + other.y}; }
  KINET_HOST_DEVICE Shift operator*(float gain) const { return {gain * x, gain * y}; }
  KINET_HOST_DEVICE float squared_length() const { return x * x + y * y; }
};

/// A pixel of the new frame, and its flows to the first frame and to the last.
struct PixelFlow {
  int x, y;
  Shift to_first, to_last;

  KINET_HOST_DEVICE Shift motion() const { return to_last + to_first * -1; }
};

KINET_HOST_DEVICE Colour colour_at(const Pixels<const float>& image, int x, int y) {
  const float* pixel = image.at(0, lesser(greater(y, 0), image.height - 1), lesser(greater(x, 0), image.width - 1));
  return {pixel[0], pixel[1], pixel[2], image.channels == 4 ? pixel[3] : 1};
}

KINET_HOST_DEVICE Colour colour_near(const Pixels<const float>& image, int x, int y, Shift by) {
  const auto around = corners_of(image, 0, Between(static_cast<float>(y) + by.y, image.height),
                                 Between(static_cast<float>(x) + by.x, image.width));
  return {around.value(0), around.value(1), around.value(2), image.channels == 4 ? around.value(3) : 1};
}

/// Where pixel `i` lies among the centres of `length` cells of this `side`.
KINET_HOST_DEVICE Between among_cells(int i, int side, int length) {
  return {(static_cast<float>(i) + 0.5F) * (1 / static_cast<float>(side)) - 0.5F, length};
}

struct FramePair {
  Pixels<const float> first;
  Pixels<const float> last;
  Pixels<const float> flow;  ///< To the first frame and to the last, at 1/`shrink` of their size.
  int shrink;
  float time;

  /// From the first frame to the last, at a pixel of the flow, and in pixels of the frames.
  KINET_HOST_DEVICE Shift motion_of_cell(int column, int row) const {
    const float* both = flow.at(0, row, column);
    return Shift{both[2] - both[0], both[3] - both[1]} * static_cast<float>(shrink);
  }

  KINET_HOST_DEVICE float squared_speed(int x, int y, Shift by = {}) const {
    const auto cell = [&](int i, float offset, int length) {
      return Between((static_cast<float>(i) + offset + 0.5F) * (1 / static_cast<float>(shrink)), length).low;
    };
    return motion_of_cell(cell(x, by.x, flow.width), cell(y, by.y, flow.height)).squared_length();
  }
};

}  // namespace kinet::kernels
