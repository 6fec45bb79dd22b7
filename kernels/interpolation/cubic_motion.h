#pragma once

#include <kinet/kernels/interpolation/frame_pair.h>

// Where a new frame is sampled if motion follows a cubic, and not a straight line.
// inference/interpolation/cubic_motion.h estimates the corrections.
namespace kinet::kernels {

struct PathCorrection {
  Shift offset;     ///< In pixels, from a place on the cubic path to the same content on the straight one.
  float sharpness;  ///< For `Taps::sharp`.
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

}  // namespace kinet::kernels
