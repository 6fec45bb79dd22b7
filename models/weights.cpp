#include <kinet/core/error.h>
#include <kinet/data/safetensors.h>
#include <kinet/models/weights.h>

#include <algorithm>

namespace kinet {
namespace {

// A newer file may hold settings that change its results, so it is refused rather than misread.
constexpr const char* version_key = "kinet.weights_version";
constexpr const char* version = "1";
constexpr std::string_view setting_prefix = "kinet.setting.";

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
std::unique_ptr<Model> blank(const ModelInfo& model) {
  return model.make(Stream::create(Device::cpu(), {.threads = 1}), std::nullopt);
}

std::string mismatch(const ModelInfo& model, const NamedTensors& state) {
  return blank(model)->parameters().mismatch(state);
}

// The first of the models that share the most names with `state`.
const ModelInfo& likeliest(const NamedTensors& state) {
  const auto shared = [&](const ModelInfo& info) {
    const std::unique_ptr<Model> model = blank(info);
    const std::vector<Parameter>& list = model->parameters().list();
    return std::count_if(list.begin(), list.end(), [&](const Parameter& each) { return state.contains(each.name); });
  };
  return *std::max_element(models().begin(), models().end(),
                           [&](const auto& a, const auto& b) { return shared(a) < shared(b); });
}

const ModelInfo& recognise(const Path& path, const NamedTensors& state, const ModelInfo* expected) {
  for (const ModelInfo& model : models()) {
    if (!mismatch(model, state).empty()) continue;
    if (expected == nullptr || expected == &model) return model;
    fail(path.string(), " holds weights of ", model.name, ", not of ", expected->name, ". Use --model ", model.name,
         ", or other weights.");
  }
  const ModelInfo& compared = expected != nullptr ? *expected : likeliest(state);
  fail(path.string(), " fits none of kinet's models. For ", compared.name, ", ", mismatch(compared, state),
       ". Give weights that were saved from the model, such as the weights.safetensors of a run.");
}

}  // namespace

ModelSettings Weights::settle(ModelSettings given) const {
  given.insert(settings.begin(), settings.end());
  return model->settle(given);
}

void Weights::require_task(TaskKind task) const {
  if (model->task == task) return;
  std::vector<std::string> fitting;
  for (const ModelInfo& other : models()) {
    if (other.task == task) fitting.push_back(other.name);
  }
  fail(path.string(), " holds weights of ", model->name, ", which cannot do this. Give weights of one of ",
       join(fitting), ".");
}

std::unique_ptr<Model> Weights::instantiate(const Stream& stream, const ModelSettings& given) const {
  std::unique_ptr<Model> made = model->make(stream, std::nullopt, settle(given));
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
  Weights weights{&model, std::move(state), {}, path};
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(setting_prefix)) weights.settings[key.substr(setting_prefix.size())] = value;
  }
  try {
    weights.settle({});
  } catch (const UsageError& error) {
    fail(path.string(), " stores a setting that this kinet does not know (", error.what(), "). Update kinet.");
  }
  return weights;
}

void write_weights(const Path& path, const std::string& model, const NamedTensors& state,
                   const ModelSettings& settings) {
  TensorFile file{state, {{"format", "pt"}, {"kinet.model", model}, {version_key, version}}};
  for (const auto& [name, value] : find_model(model).stored_part(settings))
    file.metadata[text(setting_prefix, name)] = value;
  write_safetensors(path, file);
}

}  // namespace kinet
