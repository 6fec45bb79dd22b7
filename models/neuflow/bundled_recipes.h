#pragma once

#include <kinet/models/model_info.h>

namespace kinet {

/// The stages that made weights/neuflow.safetensors. Each but the first starts from the weights of the one before.
std::vector<Recipe> bundled_neuflow_stages();
std::vector<Recipe> neuflow2_first_runs();

/// Their setting "matching-loss", and the network with the loss that it switches on.
SettingRule matching_loss_rule();
std::unique_ptr<Model> make_guided_neuflow(const Stream& stream, std::optional<uint64_t> seed);

}  // namespace kinet
