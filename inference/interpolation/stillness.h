#pragma once

#include <kinet/inference/interpolation/cubic_motion.h>
#include <kinet/inference/pixels/network_input.h>

namespace kinet {

/// The evidence of what stands still around a pair, for `kernels::Stillness`. It holds for every time between the two.
struct Stillness {
  Tensor pixels;
  Tensor regions;
  int shrink = 1;

  /// A frame as it is compared: itself, unless it is very large.
  static Tensor input(const Tensor& frame);
  /// From the `input` of frames whose full size is `size`.
  static Stillness of(const NeighbourFrames& frames, Size size, const ContrastStretch& levels);

  /// `regions`, with how far a network's flow fails in each. The flow is at 1/`flow_shrink` of the frames' size.
  Tensor regions_for(const Tensor& first, const Tensor& last, const Tensor& flow, int flow_shrink) const;
};

}  // namespace kinet
