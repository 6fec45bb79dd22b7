// Tiny's entry in the catalogue: its recipe, its setting, and how a weights file tells that setting.
#include <kinet/examples/tiny/tiny.h>
#include <kinet/models/config.h>
#include <kinet/models/entry.h>

namespace kinet {
namespace {

Adapted with_its_width(const NamedTensors& state) {
  const auto bias = state.find("hidden.bias");
  if (bias == state.end()) return {state};
  return {state, {{"width", text(bias->second.numel())}}};
}

}  // namespace

std::vector<ModelInfo> tiny_models() {
  return {interpolation_entry({.name = "tiny",
                               .stride = 1,
                               .recipes = {{.name = "quick",
                                            .steps = 200,
                                            .batch_size = 4,
                                            .per_device = 4,
                                            .crop = {32, 32},
                                            .schedule = "cosine",
                                            .learning_rate = 3e-3}},
                               .rules = {{.name = "width",
                                          .scope = SettingScope::architecture,
                                          .default_value = "16",
                                          .high = 1024,
                                          .help = "The channels of the hidden layer",
                                          .shown = true}},
                               .pixels_per_pass = int64_t{1} << 24,
                               .construct =
                                   [](const Stream& stream, auto seed, const ModelSettings& settings) {
                                     return std::make_unique<Tiny>(TinyConfig{setting_number<int>(settings, "width")},
                                                                   stream, seed);
                                   },
                               .adapt = with_its_width})};
}

}  // namespace kinet
