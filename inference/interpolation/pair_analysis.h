#pragma once

#include <kinet/inference/interpolation/scene_cut.h>
#include <kinet/inference/pixels/network_input.h>
#include <kinet/models/interpolation_model.h>

// A first look at two downscaled frames: how much they differ, and how they are best shown to the network.
namespace kinet {

/// The least factor by which frames are shrunk for the network if the scale is chosen. It bounds the network's memory.
int least_shrink(Size size);

struct PairAnalysis {
  SceneChange change;
  int shrink = 1;  ///< The network gets the frames at 1/`shrink` of their size. It is a power of two.
  ContrastStretch levels = {};

  Tensor network_input(const Tensor& frame) const { return levels.spread(shrink_frame(frame, shrink)); }

  /// Enqueues the analysis of downscaled frames whose full size is `size`, and returns its statistics. `network`
  /// estimates their motion, and is null if the scale is not to be chosen.
  static Tensor measure(const Tensor& first, const Tensor& last, Size size, const InterpolationModel* network);
  /// From the statistics of `measure`, once they are on the host.
  static PairAnalysis from(const float* statistics, Size size);
};

}  // namespace kinet
