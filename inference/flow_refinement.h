#pragma once

#include <kinet/autograd/ops/image/variational.h>
#include <kinet/models/model.h>

// The classical step that follows a flow network, if its weights or the user set "refine" to "on".
namespace kinet {

inline bool refines_flow(const Model& model) { return model.setting("refine") == "on"; }

/// The network's `flow` between two batches of frames, after variational refinement if `refines_flow(model)`.
inline Tensor refine_if_asked(const Model& model, const Tensor& first, const Tensor& last, const Tensor& flow) {
  constexpr RefinementEffort effort{.levels = 3, .warps = 4, .finest_warps = 2, .sweeps = 6};
  return refines_flow(model) ? refine_flow(first, last, flow, effort) : flow;
}

}  // namespace kinet
