#pragma once

#include <kinet/core/tensor.h>

// The network sees two frames, and so moves everything along a straight line at an even speed. The frames on either
// side of those tell how each path bends. A cubic through all four places gives a better one for the new frame.
namespace kinet::interpolating {

/// Miniatures of four frames in a row, which are evenly spaced in time. One of the outer two may be undefined.
struct Surroundings {
  Tensor before;
  Tensor first;
  Tensor last;
  Tensor after;
  /// Whether erratic motion gets motion blur. A lone frame between two sharp ones hides its errors so. Several in a row
  /// would be seen to go soft and sharp again.
  bool may_blur = false;

  bool defined() const { return before.defined() || after.defined(); }
};

class Interpolation;

/// The values of a `kernels::BendMap`, for frames of this size. `flow` is the network's, at 1/`shrink` of that size.
Tensor find_bend(Interpolation& running, const Surroundings& frames, Size size, const Tensor& flow, int shrink,
                 float time);

}  // namespace kinet::interpolating
