#pragma once

#include <kinet/kernels/interpolation/frame_pair.h>
#include <kinet/kernels/maths/cubic.h>

// Samples a new frame where motion follows a cubic, and not a straight line. inference/interpolation/cubic_motion.h
// estimates the corrections.
namespace kinet::kernels {

struct PathCorrection {
  Shift offset;     ///< In pixels, from a place on the cubic path to the same content on the straight one.
  float sharpness;  ///< From 0 to 1: how much of the blur of the network's bilinear sampling to undo.
};

/// A `PathCorrection` for each square of `cell` pixels a side.
struct PathCorrections {
  Pixels<const float> values;
  int cell;

  /// The longest offset, as a share of the motion at either of its ends. The map is coarse, and would otherwise move
  /// what stands still beside something that moves.
  static constexpr float longest_offset = 0.5F;

  KINET_HOST_DEVICE PathCorrection at(const FramePair& pair, int x, int y) const {
    const auto around = corners_of(values, 0, among_cells(y, cell, values.height), among_cells(x, cell, values.width));
    const Shift offset{around.value(0), around.value(1)};
    const float limit =
        lesser(pair.squared_speed(x, y), pair.squared_speed(x, y, offset)) * (longest_offset * longest_offset);
    const float length = offset.squared_length();
    return {offset * (length > limit ? sqrtf(limit / length) : 1), around.value(2)};
  }
};

/// The colour of the network's frame on the cubic path. The network took the share `weight` from the first frame.
KINET_HOST_DEVICE Colour sample_on_cubic_path(const Pixels<const float>& frame, const PixelFlow& at,
                                              const PathCorrection& path, float weight) {
  const auto variance = [](float offset) { return (offset - floorf(offset)) * (1 - offset + floorf(offset)); };
  const auto taps = [&](int i, float by, int length, float to_first, float to_last) {
    const float blur = weight * variance(to_first) + (1 - weight) * variance(to_last);
    return Taps::sharp(static_cast<float>(i) + by, length, path.sharpness * blur / 2);
  };
  const Rgb colour = sample_cubic(frame, 0, taps(at.y, path.offset.y, frame.height, at.to_first.y, at.to_last.y),
                                  taps(at.x, path.offset.x, frame.width, at.to_first.x, at.to_last.x));
  // Rounding must not bring a level that the network clamped back into the range.
  const auto in_range = [](float level) { return level < 1e-5F ? 0 : level > 1 - 1e-5F ? 1 : level; };
  return {in_range(colour.r), in_range(colour.g), in_range(colour.b), 1};
}

}  // namespace kinet::kernels
