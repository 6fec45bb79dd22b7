#pragma once

#include <kinet/inference/interpolation/scene_cut.h>
#include <kinet/models/interpolation_model.h>

// A first look at two downscaled frames: whether a scene cut lies between them, and at what size their motion is best
// estimated.
namespace kinet {

/// The colours of a frame at 1/`factor` of its size, each the mean of its square.
Tensor shrink_frame(const Tensor& frame, int factor);

/// By how much frames are shrunk for their analysis and for cubic motion.
int downscale_factor(Size size);
inline Tensor downscale(const Tensor& frame) { return shrink_frame(frame, downscale_factor(size_of(frame))); }

/// The least factor by which frames are shrunk for the network if the scale is chosen. It bounds the network's memory.
int least_shrink(Size size);

struct PairAnalysis {
  SceneChange change;
  int shrink = 1;  ///< The network gets the frames at 1/`shrink` of their size. It is a power of two.

  /// Enqueues the analysis of downscaled frames whose full size is `size`, and returns its statistics. `network`
  /// estimates their motion, and is null if the scale is not to be chosen.
  static Tensor measure(const Tensor& first, const Tensor& last, Size size, const InterpolationModel* network);
  /// From the statistics of `measure`, once they are on the host.
  static PairAnalysis from(const float* statistics, Size size, bool chooses_scale);
};

}  // namespace kinet
