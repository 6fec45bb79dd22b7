#pragma once

#include <kinet/models/registry.h>

namespace kinet {

/// The stages that made weights/neuflow.safetensors. Each but the first starts from the weights of the one before.
std::vector<Recipe> bundled_neuflow_stages();

}  // namespace kinet
