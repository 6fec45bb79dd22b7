#pragma once

#include <kinet/kernels/maths/cubic.h>
#include <kinet/kernels/maths/frame_pair.h>

// How a new frame is read where paths are not straight. inference/bend.cpp finds the bends.
namespace kinet::kernels {

struct Bend {
  Shift by;         ///< The frame is read so far away.
  float sharpness;  ///< From 0 to 1: how much of the blur of the network's bilinear sampling to undo.
  float doubt;      ///< The share of motion blur, for where the place is uncertain.
};

/// A `Bend` for each square of `cell` pixels a side.
struct BendMap {
  Pixels<const float> values;
  int cell;
  bool blurs;  ///< Without this, there is no doubt.

  /// The map is coarse, so this keeps it from moving what stands still beside something that moves.
  KINET_HOST_DEVICE Bend at(const FramePair& pair, int x, int y) const {
    const auto around = corners_of(values, 0, among_cells(y, cell, values.height), among_cells(x, cell, values.width));
    const Shift by{around.value(0), around.value(1)};
    const float room = lesser(pair.squared_speed(x, y), pair.squared_speed(x, y, by)) / 4;
    const float length = by.squared_length();
    return {by * (length > room ? sqrtf(room / length) : 1), around.value(2), blurs ? around.value(3) : 0};
  }
};

/// What a blur along the motion, and a little across it, adds to the colour of `made`.
KINET_HOST_DEVICE Rgb smear(const Pixels<const float>& made, const Trail& at, Shift bent, float time) {
  const Shift motion = at.motion();
  const auto reach = [&](float share, float most_pixels) {
    const float slope = share / most_pixels;
    return 4 * time * (1 - time) * share / sqrtf(1 + motion.squared_length() * slope * slope);
  };
  const Shift along = motion * reach(0.24F, 6);
  const Shift across = Shift{motion.y, -motion.x} * reach(0.2F, 1.6F);
  const Colour centre = colour_near(made, at.x, at.y, bent);
  Rgb change{};
#ifdef __CUDA_ARCH__
#pragma unroll 1  // Six copies would not fit into the registers.
#endif
  for (int k = 0; k < 6; ++k) {  // The corners of a hexagon.
    const int side = k % 3 - 1;
    const Shift corner = along * ((k < 3 ? 1.0F : -1.0F) * (side == 0 ? 1 : 0.5F)) + across * static_cast<float>(side);
    const Colour there = colour_near(made, at.x, at.y, bent + corner);
    change.add(1.0F / 6, {there.r - centre.r, there.g - centre.g, there.b - centre.b});
  }
  return change;
}

/// The network's colour on the bent path. It took the share `weight` from the first frame.
KINET_HOST_DEVICE Colour resampled(const Pixels<const float>& made, const Trail& at, const Bend& bend, float weight,
                                   float time) {
  const auto variance = [](float offset) { return (offset - floorf(offset)) * (1 - offset + floorf(offset)); };
  const auto taps = [&](int i, float by, int length, float to_first, float to_last) {
    const float blur = weight * variance(to_first) + (1 - weight) * variance(to_last);
    return Taps::sharp(static_cast<float>(i) + by, length, bend.sharpness * blur / 2);
  };
  Rgb colour = sample_cubic(made, 0, taps(at.y, bend.by.y, made.height, at.back.y, at.ahead.y),
                            taps(at.x, bend.by.x, made.width, at.back.x, at.ahead.x));
  if (bend.doubt > 0.05F && at.motion().squared_length() > 1) colour.add(bend.doubt, smear(made, at, bend.by, time));
  // Rounding must not bring a level that the network cut off back into the range.
  const auto in_range = [](float level) { return level < 1e-5F ? 0 : level > 1 - 1e-5F ? 1 : level; };
  return {in_range(colour.r), in_range(colour.g), in_range(colour.b), 1};
}

}  // namespace kinet::kernels
