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
std::unique_ptr<Model> blank(const ModelInfo& model, const Adapted& file) {
  return model.make(Stream::create(Device::cpu(), {.threads = 1}), std::nullopt, file.settings);
}

std::string mismatch(const ModelInfo& model, const NamedTensors& state) {
  const Adapted file = model.adapt(state);
  return blank(model, file)->parameters().mismatch(file.state);
}

// The first of the models that share the most names, and then shapes, with `state`.
const ModelInfo& likeliest(const NamedTensors& state) {
  std::vector<std::pair<int, int>> shared;
  for (const ModelInfo& info : models()) {
    const Adapted file = info.adapt(state);
    const std::unique_ptr<Model> model = blank(info, file);
    auto& [names, shapes] = shared.emplace_back();
    for (const auto& [name, value] : model->parameters().list()) {
      if (!file.state.contains(name)) continue;
      ++names;
      shapes += file.state.at(name).shape() == in_file_order(value).shape() ? 1 : 0;
    }
  }
  return models()[std::max_element(shared.begin(), shared.end()) - shared.begin()];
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
       ". Give weights that were saved from the model. To fine-tune from the tensors that do fit, give train "
       "--partial.");
}

TensorFile read_state(const Path& path) {
  TensorFile file = read_safetensors(path);
  if (const auto found = file.metadata.find(version_key); found != file.metadata.end() && found->second != version) {
    fail(path.string(), " has weights format ", found->second, ", from a newer kinet. Update kinet.");
  }
  if (file.metadata.contains("kinet.checkpoint_version")) {
    fail(path.string(), " is for resuming a run. Give the weights.safetensors beside it.");
  }
  file.tensors = without_wrapper_prefixes(file.tensors);
  return file;
}

Weights weights_of(const ModelInfo& model, const TensorFile& file, const Path& path) {
  auto [state, settings, left_out] = model.adapt(file.tensors);
  for (const auto& [name, tensor] : state) {
    if (!all_finite(tensor)) {
      fail<NonFinite>(path.string(), " holds NaN or infinity in ", name,
                      ", so its training diverged. Use earlier weights.");
    }
  }
  for (const auto& [key, value] : file.metadata) {
    if (!key.starts_with(setting_prefix)) continue;
    const std::string name = key.substr(setting_prefix.size());
    if (model.rule(name) == nullptr || !model.rule(name)->shapes_weights) settings[name] = value;
  }
  return {&model, std::move(state), std::move(settings), path, std::move(left_out)};
}

Path weights_file(const Path& path) {
  return is_file(path / "weights.safetensors") ? path / "weights.safetensors" : path;
}

}  // namespace

ModelSettings Weights::settle(ModelSettings given) const {
  for (const auto& [name, value] : settings) {
    const std::string& chosen = given.emplace(name, value).first->second;
    if (chosen == value || model->rule(name) == nullptr || !model->rule(name)->shapes_weights) continue;
    fail<UsageError>(path.string(), " has ", name, " ", value, ", not ", chosen, ". Leave out --", name,
                     ", or fine-tune with train --partial.");
  }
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

std::string Weights::notice() const {
  return left_out.empty() ? ""
                          : text("Left out of ", path.string(), ", as kinet does not use them: ", join(left_out), ".");
}

Weights read_partial_weights(const Path& path, const std::string& model) {
  const TensorFile file = read_state(weights_file(path));
  Weights weights = weights_of(model.empty() ? likeliest(file.tensors) : find_model(model), file, weights_file(path));
  std::erase_if(weights.settings, [&](const auto& setting) {
    const SettingRule* rule = weights.model->rule(setting.first);
    return rule == nullptr || rule->shapes_weights;
  });
  return weights;
}

Weights read_weights(const Path& given, const std::string& expected) {
  const ModelInfo* expected_model = expected.empty() ? nullptr : &find_model(expected);
  const Path path = weights_file(given);
  const TensorFile file = read_state(path);
  Weights weights = weights_of(recognise(path, file.tensors, expected_model), file, path);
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
