#pragma once

#include <kinet/autograd/execution/replay.h>

// The network sees two frames, and so moves everything along a straight line at an even speed. The frames on either
// side of those give each pixel two more positions, and a cubic through all four gives a better one for the new frame.
namespace kinet {

/// Four frames in a row, which are evenly spaced in time. The outer two may be undefined.
struct NeighbourFrames {
  Tensor before;
  Tensor first;
  Tensor last;
  Tensor after;

  bool defined() const { return before.defined() || after.defined(); }
};

/// Blurs a map over about four of its pixels.
Tensor low_pass(const Tensor& map);

/// The values of `kernels::PathCorrections` at `time`. The neighbours are at 1/`cell` of the frames' size, and the
/// network's `flow` is at 1/`shrink` of it. The work is replayed as this `kind`.
Tensor estimate_cubic_motion(Replay& replay, int64_t kind, const NeighbourFrames& frames, int cell, const Tensor& flow,
                             int shrink, float time);

}  // namespace kinet
