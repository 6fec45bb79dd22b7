#pragma once

#include <kinet/models/registry.h>

// The entries of `models()`, with their published recipes.
namespace kinet {

std::vector<ModelInfo> ifrnet_models();
ModelInfo rpknet_model();
ModelInfo neuflow_model();
ModelInfo neuflow2_model();
ModelInfo dla_model();

/// A seeded batch for a flow model (two flow channels) or an interpolator (four).
NamedTensors example_frames(int samples, Size size, const Stream& stream, int flow_channels);

/// Adds what every flow model's entry has. `gamma` is its usual weight of earlier predictions in the loss.
ModelInfo flow_model(ModelInfo info, const char* gamma);

SettingRule correlation_rule();

}  // namespace kinet
