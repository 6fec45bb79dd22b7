#pragma once

#include <kinet/data/sets/objects/crop.h>

namespace kinet::tracking {

struct Point {
  float x = 0;
  float y = 0;
};

struct Detection {
  float score;
  int category;  ///< From 1.
  Point centre;  ///< Of its cell, without the finer offset.
  Point back;    ///< From there to where it was in the previous frame.
  Box box;
};

/// All the peaks of the heatmap that are above `threshold`, best first, in cells. If the heads are of two images, the
/// second is the mirror image of the first, and shares in the scores and sizes.
std::vector<Detection> decode(const NamedTensors& heads, float threshold);

/// From the cells of a crop to the frame's pixels.
Detection in_frame(Detection detection, const Crop& crop);

}  // namespace kinet::tracking
