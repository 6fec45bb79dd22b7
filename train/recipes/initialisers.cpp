#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/layers/parameters.h>
#include <kinet/train/recipes/recipes.h>

#include <cmath>

namespace kinet {
namespace {

// The logits with which `convex_upsample` is nearly bilinear.
Tensor bilinear_mask() {
  const auto weight = [](int cell, int pixel) {
    return std::max(1 - std::abs(static_cast<float>(cell - 1) - (static_cast<float>(pixel) - 3.5F) / 8), 0.03F);
  };
  std::vector<float> logits(576);
  for (int i = 0; i < 576; ++i) logits[i] = std::log(weight(i / 192, i / 8 % 8) * weight(i / 64 % 3, i % 8));
  return Tensor::from(logits, {576});
}

// From PyTorch's first values to He's. The frames' small contrast is raised, each residual block starts near the
// identity, and each decoder near no motion.
float ifrnet_gain_of(const std::string& name, const Shape& shape) {
  if (name.ends_with(".bias")) return 0;
  if (shape.rank() != 4) return 1;
  constexpr float he = 2.38F;
  if (name.ends_with("convblock.2.weight"))  // PyTorch counts a transposed convolution's outputs, and all 16 taps.
    return 0.25F * he * 2 * std::sqrt(static_cast<float>(shape[1]) / static_cast<float>(shape[0]));
  return he * (name.starts_with("encoder.pyramid1.0.") ? 4 : name.ends_with("conv5.weight") ? 0.1F : 1);
}

// The time is one faint input of the coarsest decoder, and a short run never learns to use it. So each decoder starts
// with 8 (t - 1/2) in all its units, and hands it on unchanged in its first. The last makes the mask 1 - t of it.
void wire_time_through(NamedTensors& state, int level) {
  const auto part = [&](const char* name) { return state.at(text("decoder", level, ".convblock.", name)); };
  const Tensor enter = part("0.0.weight");
  const Tensor of_time = enter.select(1, level == 4 ? enter.size(1) - 1 : 0);
  const Tensor gains = seeded_uniform(text("time ", level), {enter.size(0)}, {0, 0.4}, 0);
  fill(gains.select(0, 0), 1);
  for (const Tensor& cleared :
       {of_time, enter.select(0, 0), part("1.conv5.weight").select(0, 0), part("2.weight").select(1, 4)})
    fill(cleared, 0);
  assign(of_time.select(1, 1).select(1, 1), (level == 4 ? 8.0F : 1.0F) * gains);
  if (level == 4) assign(part("0.0.bias"), -4.0F * gains);
  for (const char* slopes : {"0.1.weight", "1.prelu.weight"}) fill(part(slopes).select(0, 0), 1);
  fill(part("2.weight").select(0, 0).select(0, 4).slice(0, 1, 3).slice(1, 1, 3), level == 1 ? -0.5F : 1);
}

void initialise_ifrnet(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = ifrnet_gain_of(name, tensor.shape()) * tensor;
  for (int level = 1; level <= 4; ++level) wire_time_through(state, level);
}

// From PyTorch's first values to He's or LeCun's. The flow starts near no change.
float rpknet_gain_of(const std::string& name) {
  if (name.ends_with(".bias")) return 0;
  if (name.find("layer_scale") != std::string::npos) return 10;
  if (name.starts_with("update_block.flow_head.conv2") || name.starts_with("update_block.mask.conv2")) return 0.1F;
  if (name.starts_with("update_block.encoder.convf1")) return 0.7F;
  return name.starts_with("update_block.encoder") && !name.starts_with("update_block.encoder.convc1") ? 2.4F : 1.5F;
}

void initialise_rpknet(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = rpknet_gain_of(name) * tensor;
  // Most of the first filters see detail and not colour, which would drown it.
  const Tensor detail = state.at("fnet.stem.0.weight").slice(0, 4, 32);
  assign(detail, detail - mean(detail, {2, 3}));
  state.at("update_block.mask.conv2.bias") = bilinear_mask();
}

// From Xavier's first values. The refiner gets He's and starts near no change, and the transformer near the identity.
float neuflow_gain_of(const std::string& name) {
  if (name.ends_with(".bias")) return 0;
  if (!name.ends_with(".weight")) return 1;
  if (name.starts_with("refine_s8.conv4") || name.starts_with("upsample_s1.conv3")) return 0.2F;
  if (name.starts_with("refine_s8") || name.starts_with("upsample_s1")) return 1.38F;
  if (name.starts_with("cross_attn_s16.layers") && name.ends_with("norm2.weight")) return 0.2F;
  return name.starts_with("merge_s8") ? 0.7F : name.starts_with("cross_attn_s16.norm") ? 1.2F : 1;
}

void initialise_neuflow(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = neuflow_gain_of(name) * tensor;
  // Matches are at first spread among cells that look alike.
  for (const char* name : {"flow_attn_s16.q_proj.weight", "flow_attn_s16.k_proj.weight"}) {
    const Tensor& weight = state.at(name);
    fill(weight, 0);
    for (int64_t i = 0; i < weight.size(0); ++i) fill(weight.select(0, i).select(0, i), 0.6F);
  }
  state.at("upsample_s1.conv3.bias") = bilinear_mask();
}

float neuflow2_gain_of(const std::string& name) {
  if (name.ends_with(".bias")) return 0;
  if (!name.starts_with("refine") && !name.starts_with("upsample_s8")) return 1;
  return name.find(".conv3.") != std::string::npos ? 0.2F : 1.38F;
}

void initialise_neuflow2(NamedTensors& state) {
  for (auto& [name, tensor] : state) tensor = neuflow2_gain_of(name) * tensor;
  state.at("upsample_s8.conv3.bias") = bilinear_mask();
}

}  // namespace

Initialiser find_initialiser(const std::string& name) {
  static const std::map<std::string, Initialiser> all{{"ifrnet", initialise_ifrnet},
                                                      {"rpknet", initialise_rpknet},
                                                      {"neuflow", initialise_neuflow},
                                                      {"neuflow2", initialise_neuflow2}};
  return all.at(name);
}

}  // namespace kinet
