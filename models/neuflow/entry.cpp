// NeuFlow's entries in the catalogue: their settings.
#include <kinet/models/entry.h>
#include <kinet/models/neuflow/neuflow.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr const char* ptlflow_address = "https://github.com/hmorimitsu/ptlflow";

void register_neuflow() {
  register_model<Neuflow>(
      {.name = "neuflow",
       .stride = neuflow_stride,
       .rules =
           {{.name = "matching-loss",
             .scope = SettingScope::loss,
             .default_value = "off",
             .words = {"off", "first", "cells", "pixels", "all"},
             .help =
                 "For short runs, add losses on the feature matches. With first or cells, the flow is scored at stride "
                 "8, and with pixels or all at full size. Only first and all update the batch norms' statistics",
             .value_name = "WORD"}},
       .defaults = {{"gamma", "0.2"}},
       .pixels_per_pass = int64_t{8} * 768 * 384,
       .has_bundled_weights = true,
       .published_weights = ptlflow_address,
       .encoder = "backbone",
       .recipe_file = "neuflow.json"});
}

// A state_dict with PyTorch's counters may come from the authors' code or from PTLFlow, whose conventions differ.
Adapted leave_convention_open(const NamedTensors& state) {
  const auto is_counter = [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); };
  if (std::any_of(state.begin(), state.end(), is_counter)) return {.state = state, .untold = {"convention"}};
  return {state};
}

// The authors' code saves the weights under "model", and PTLFlow under "state_dict".
ModelSettings convention_from_key(const std::map<std::string, std::string>& /*metadata*/, const std::string& key) {
  if (key.empty()) return {};
  return {{"convention", key == "model" ? "authors" : "ptlflow"}};
}

void register_neuflow2() {
  register_model<FlowModel>(
      {.name = "neuflow2",
       .stride = neuflow_stride,
       .rules = {{.name = "convention",
                  .scope = SettingScope::weights,
                  .default_value = "ptlflow",
                  .words = {"ptlflow", "authors"},
                  .help = "How frames were prepared for these weights: ptlflow (BGR, resized) or authors (RGB, padded)",
                  .value_name = "WORD"},
                 {.name = "iters",
                  .default_value = "auto",
                  .words = {"auto"},
                  .high = 999,
                  .help = "Refinement iterations at stride 8; auto is 8, or 7 in training"},
                 {.name = "coarse-iters",
                  .default_value = "auto",
                  .words = {"auto"},
                  .high = 999,
                  .help = "Refinement iterations at stride 16; auto is 1, or 4 in training"},
                 correlation_rule()},
       .defaults = {{"gamma", "0.9"}},
       .pixels_per_pass = int64_t{4} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow2(stream, seed); },
       .adapt = leave_convention_open,
       .settings_from_file = convention_from_key,
       .published_weights = ptlflow_address,
       .encoder = "backbone",
       .recipe_file = "neuflow2.json"});
}

}  // namespace

void register_neuflows() {
  register_neuflow();
  register_neuflow2();
}

}  // namespace kinet
