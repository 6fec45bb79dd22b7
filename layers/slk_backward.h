#pragma once

#include <kinet/autograd/op.h>
#include <kinet/layers/slk.h>

// The gradient of a fused stage with layer norms.
namespace kinet {

/// What a `kernels::StagePass` has left for backward: the map that it made, its `kept` ones, and its result.
struct KeptPass {
  Tensor x, operand, mixed, change, normalised, before_gelu, out;
};

/// `passes` are the first one, whose x is the projection, and then three for each block.
void record_stage(const Op& op, const SlkStage& stage, const std::vector<KeptPass>& passes, const Tensor& out);

}  // namespace kinet
