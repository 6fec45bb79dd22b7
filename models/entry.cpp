#include <kinet/autograd/copy.h>
#include <kinet/models/entry.h>
#include <kinet/models/flow_model.h>
#include <kinet/models/interpolation_model.h>

namespace kinet {
namespace {

// A seeded batch for a flow model (two flow channels) or an interpolator (four).
NamedTensors example_frames(int samples, Size size, const Stream& stream, int flow_channels) {
  const auto field = [&](const char* name, int channels, Init init) {
    const Tensor one = seeded_uniform(name, {1, size.height, size.width, channels}, init, 1).copy_to(stream);
    return concat(std::vector(samples, one), 0);
  };
  NamedTensors batch{{"first", field("first", 3, {0.5, 0.5})},
                     {"last", field("last", 3, {0.5, 0.5})},
                     {"flow", field("flow", flow_channels, {0, 2})}};
  if (flow_channels == 2) {
    batch["valid"] = field("valid", 1, {1, 0});
  } else {
    batch.insert({{"middle", field("middle", 3, {0.5, 0.5})}, {"time", full({samples}, 0.5F, stream)}});
  }
  return batch;
}

}  // namespace

void complete_interpolation_entry(ModelInfo& info) {
  info.rules.push_back({.name = "times",
                        .scope = SettingScope::weights,
                        .default_value = "unknown",
                        .words = {"any", "middle", "unknown"},
                        .help = "The times that the weights were trained on: any, or middle. With middle, other times "
                                "are reached by interpolating halfway again and again. kinet finds out by itself",
                        .value_name = "WORD",
                        .shown = false,
                        .measure = [](const Model& model) -> std::string {
                          const KnownTimes times = model.as_interpolation_model().measure_times();
                          return times == KnownTimes::any ? "any" : times == KnownTimes::middle ? "middle" : "unknown";
                        }});
  info.example_batch = [](int samples, Size frames, const Stream& stream) {
    return example_frames(samples, frames, stream, 4);
  };
  info.infer = [](const Model& model, const NamedTensors& batch) {
    return model.as_interpolation_model().interpolate(batch.at("first"), batch.at("last"), batch.at("time")).frame;
  };
}

void complete_flow_entry(ModelInfo& info) {
  info.rules.push_back({.name = "padding",
                        .default_value = "split",
                        .words = {"split", "bottom"},
                        .help = "Where rows are added to fit the network's stride: split between top and bottom, or "
                                "bottom, as for KITTI's benchmark",
                        .value_name = "WORD"});
  info.rules.push_back({.name = "refine",
                        .scope = SettingScope::weights,
                        .default_value = "off",
                        .words = {"on", "off"},
                        .help = "Whether the network's flow is refined to fit the frames better, by a classical "
                                "variational method: on or off",
                        .value_name = "WORD",
                        .fast_value = "on"});
  info.rules.push_back({.name = "gamma",
                        .scope = SettingScope::loss,
                        .default_value = "0.8",
                        .low = 0,
                        .high = 1,
                        .whole = false,
                        .help = "In the training loss, the weight of each prediction against the next one",
                        .value_name = "F",
                        .listing = FlagListing::all_flags});
  info.example_batch = [](int samples, Size frames, const Stream& stream) {
    return example_frames(samples, frames, stream, 2);
  };
  info.infer = [](const Model& model, const NamedTensors& batch) {
    return model.as_flow_model().predict(batch.at("first"), batch.at("last")).flows.back();
  };
}

SettingRule correlation_rule() {
  return {.name = "corr-mode",
          .default_value = "local",
          .words = {"local", "allpairs"},
          .help = "How correlations are looked up: local, or allpairs, which gives the same result from a large matrix",
          .value_name = "WORD"};
}

}  // namespace kinet
