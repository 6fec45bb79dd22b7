#pragma once

#include <kinet/layers/slk.h>

#include <vector>

// `SlkStage` for inference, in a few passes over its maps.
namespace kinet {

/// lerp(previous, activation(stage(x)), gate). Without `previous` that is 0, and without a gate it is 1.
struct StageCall {
  const SlkStage& stage;
  ActivationKind activation = ActivationKind::none;
  Tensor gate = {};
  Tensor previous = {};
};

bool supports_fused_stage(const SlkStage& stage, const Cat& x, int64_t width, SlkNorm norm);
/// One or two stages on the same input, in the same launches.
std::vector<Tensor> run_fused_stages(const std::vector<StageCall>& calls, const Cat& x, int64_t width, SlkNorm norm);

}  // namespace kinet
