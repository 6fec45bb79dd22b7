#pragma once

#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/model_info.h>

namespace kinet {

/// The stages that made weights/ifrnet-s.safetensors. Each but the first starts from the weights of the one before.
std::vector<Recipe> bundled_ifrnet_stages();

/// Their setting "plain-loss", and the network with the loss that it switches on.
SettingRule plain_loss_rule();
SettingRule rms_share_rule();
std::unique_ptr<Model> make_ifrnet_with_plain_loss(const IfrnetConfig& config, const Stream& stream,
                                                   std::optional<uint64_t> seed);

}  // namespace kinet
