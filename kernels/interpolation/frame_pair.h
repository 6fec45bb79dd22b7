#pragma once

#include <kinet/kernels/maths/cubic.h>

// What the steps that compose a new frame share. Frames are single RGB or RGBA images.
namespace kinet::kernels {

/// 0 up to `low`, and 1 from `high` on.
KINET_HOST_DEVICE float ramp(float value, float low, float high) {
  return lesser(greater((value - low) / (high - low), 0.0F), 1.0F);
}

/// Its colours are premultiplied by its alpha.
struct Colour {
  float r, g, b, a;

  /// What is wholly clear still gets this alpha, which is too little for 16 bits, so that its colours are not lost.
  static constexpr float clear = 1e-6F;

  KINET_HOST_DEVICE Colour towards(const Colour& other, float share) const {
    return {r + share * (other.r - r), g + share * (other.g - g), b + share * (other.b - b), a + share * (other.a - a)};
  }
  /// In 8-bit levels, as is `distance`.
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

/// From a place of the new frame to the first frame, and to the last.
struct PixelFlow {
  Shift to_first, to_last;
};

KINET_HOST_DEVICE Colour colour_at(const Pixels<const float>& image, int x, int y) {
  const float* pixel = image.at(0, lesser(greater(y, 0), image.height - 1), lesser(greater(x, 0), image.width - 1));
  if (image.channels == 3) return {pixel[0], pixel[1], pixel[2], 1};
  const float alpha = greater(pixel[3], Colour::clear);
  return {alpha * pixel[0], alpha * pixel[1], alpha * pixel[2], alpha};
}

/// `sharpness` is that of `Taps::sharp`.
KINET_HOST_DEVICE Colour colour_near(const Pixels<const float>& image, int x, int y, Shift by, float sharpness = 0) {
  const float across = static_cast<float>(x) + by.x;
  const float down = static_cast<float>(y) + by.y;
  if (image.channels == 3 && sharpness == 0) {
    const auto around = corners_of(image, 0, Between(down, image.height), Between(across, image.width));
    return {around.value(0), around.value(1), around.value(2), 1};
  }
  const Taps rows = Taps::sharp(down, image.height, sharpness);
  const Taps columns = Taps::sharp(across, image.width, sharpness);
  if (image.channels == 3) {
    const Rgb colour = sample_cubic(image, 0, rows, columns);
    return {colour.r, colour.g, colour.b, 1};
  }
  Colour sum{};
  for (int j = 0; j < 4; ++j) {
    for (int i = 0; i < 4; ++i) {
      const Colour tap = colour_at(image, columns.places[i], rows.places[j]);
      const float weight = rows.weights[j] * columns.weights[i];
      sum = {sum.r + weight * tap.r, sum.g + weight * tap.g, sum.b + weight * tap.b, sum.a + weight * tap.a};
    }
  }
  return sum;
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

  /// The corners of a pixel of the frames, in a map of the flow's size.
  KINET_HOST_DEVICE auto around(const Pixels<const float>& map, int x, int y) const {
    return corners_of(map, 0, among_cells(y, shrink, map.height), among_cells(x, shrink, map.width));
  }

  KINET_HOST_DEVICE PixelFlow flow_at(int x, int y) const {
    if (shrink == 1) {
      const float* both = flow.at(0, y, x);
      return {{both[0], both[1]}, {both[2], both[3]}};
    }
    const auto both = around(flow, x, y);
    const auto factor = static_cast<float>(shrink);
    return {Shift{both.value(0), both.value(1)} * factor, Shift{both.value(2), both.value(3)} * factor};
  }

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
