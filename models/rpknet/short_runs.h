#pragma once

#include <kinet/models/model_info.h>

// How RPKNet is trained from scratch in hours on a CPU.
namespace kinet {

std::vector<Recipe> rpknet_short_runs();

/// The setting that switches on the loss of those recipes, and the model that has it.
SettingRule feature_loss_rule();
std::unique_ptr<Model> make_guided_rpknet(const Stream& stream, std::optional<uint64_t> seed);

}  // namespace kinet
