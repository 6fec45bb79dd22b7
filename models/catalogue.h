#pragma once

#include <kinet/models/registry.h>

// The entries of `models()`, with their published recipes.
namespace kinet {

std::vector<ModelInfo> ifrnet_models();
ModelInfo rpknet_model();
ModelInfo neuflow_model();
ModelInfo neuflow2_model();
ModelInfo dla_model();

}  // namespace kinet
