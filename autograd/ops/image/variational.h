#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

struct RefinementEffort {
  int levels;        ///< Each has half the size of the one before, and mends errors of about one of its own pixels.
  int warps;         ///< How often a level samples the last frame anew.
  int finest_warps;  ///< The same for the full size, which is most of the work.
  int sweeps;        ///< Of the solver, after each warp.
};

/// Moves an estimate of the flow between two batches of RGB frames, in [0, 1], to where the frames agree better. It
/// corrects small errors, and cannot find a motion that the estimate missed. It has no gradient.
Tensor refine_flow(const Tensor& first, const Tensor& last, const Tensor& flow, const RefinementEffort& effort);

}  // namespace kinet
