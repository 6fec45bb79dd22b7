#pragma once

#include <kinet/layers/slk.h>

#include <vector>

// `SlkStage` in a few passes over its maps: for inference, and with layer norms in 16 bits also for training.
namespace kinet {

/// lerp(previous, activation(stage(x)), gate). Without `previous` that is 0, and without a gate it is 1.
struct StageCall {
  const SlkStage& stage;
  ActivationKind activation = ActivationKind::none;
  Tensor gate = {};
  Tensor previous = {};
};

/// Whether a gradient flows through the stage.
bool is_trained(const SlkStage& stage, const Cat& x);
bool supports_fused_stage(const SlkStage& stage, const Cat& x, int64_t width, SlkNorm norm);
/// One or two stages on the same input, in the same launches. A stage that is trained comes alone, and with no
/// activation or gate.
std::vector<Tensor> run_fused_stages(const std::vector<StageCall>& calls, const Cat& x, int64_t width, SlkNorm norm);

}  // namespace kinet
