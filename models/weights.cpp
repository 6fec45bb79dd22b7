#include <kinet/core/error.h>
#include <kinet/data/safetensors.h>
#include <kinet/models/weights.h>

#include <algorithm>

namespace kinet {
namespace {

// A newer file may hold settings that change its results, so it is refused rather than misread.
constexpr const char* version_key = "kinet.weights_version";
constexpr const char* version = "1";

// PyTorch's DistributedDataParallel and torch.compile put these before every name.
NamedTensors without_wrapper_prefixes(const NamedTensors& state) {
  for (const std::string_view prefix : {"module.", "_orig_mod."}) {
    const auto has_it = [&](const auto& entry) { return entry.first.starts_with(prefix); };
    if (state.empty() || !std::all_of(state.begin(), state.end(), has_it)) continue;
    NamedTensors stripped;
    for (const auto& [name, tensor] : state) stripped[name.substr(prefix.size())] = tensor;
    return without_wrapper_prefixes(stripped);
  }
  return state;
}

// The unset parameters are never touched, and go back to the system with their stream.
std::string mismatch(const ModelInfo& model, const NamedTensors& state) {
  return model.make(Stream::create(Device::cpu(), {.threads = 1}), std::nullopt)->parameters().mismatch(state);
}

const ModelInfo& recognise(const Path& path, const NamedTensors& state, const ModelInfo* expected) {
  for (const ModelInfo& model : models()) {
    if (!mismatch(model, state).empty()) continue;
    if (expected == nullptr || expected == &model) return model;
    fail(path.string(), " holds weights of ", model.name, ", not of ", expected->name, ". Use --model ", model.name,
         ", or other weights.");
  }
  const ModelInfo& compared = expected != nullptr ? *expected : models().front();
  fail(path.string(), " fits none of kinet's models. For ", compared.name, ", ", mismatch(compared, state),
       ". Give weights that were saved from the model, such as the weights.safetensors of a run.");
}

}  // namespace

std::unique_ptr<Model> Weights::instantiate(const Stream& stream) const {
  std::unique_ptr<Model> made = model->make(stream, std::nullopt);
  made->parameters().load(state);
  return made;
}

Weights read_weights(const Path& path, const std::string& expected) {
  const ModelInfo* expected_model = expected.empty() ? nullptr : &find_model(expected);
  if (is_file(path / "weights.safetensors")) return read_weights(path / "weights.safetensors", expected);

  const TensorFile file = read_safetensors(path);
  if (const auto found = file.metadata.find(version_key); found != file.metadata.end() && found->second != version) {
    fail(path.string(), " has weights format ", found->second, ", from a newer kinet. Update kinet.");
  }
  if (file.metadata.contains("kinet.checkpoint_version")) {
    fail(path.string(), " is for resuming a run. Give the weights.safetensors beside it.");
  }
  NamedTensors state = without_wrapper_prefixes(file.tensors);
  const ModelInfo& model = recognise(path, state, expected_model);
  for (const auto& [name, tensor] : state) {
    if (!all_finite(tensor)) {
      fail<NonFinite>(path.string(), " holds NaN or infinity in ", name,
                      ", so its training diverged. Use earlier weights.");
    }
  }
  return {&model, std::move(state)};
}

void write_weights(const Path& path, const std::string& model, const NamedTensors& state) {
  write_safetensors(path, {state, {{"format", "pt"}, {"kinet.model", model}, {version_key, version}}});
}

}  // namespace kinet
