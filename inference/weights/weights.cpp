#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/weights.h>

#include <algorithm>

namespace kinet {
namespace {

// A newer file may hold settings that change its results, so it is refused rather than misread.
constexpr const char* version_key = "kinet.weights_version";
constexpr const char* version = "1";
constexpr const char* model_key = "kinet.model";
constexpr std::string_view setting_prefix = "kinet.setting.";
constexpr std::string_view loss_prefix = "kinet.trained_with.";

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

// The model that kinet wrote the file for. Empty for others' files.
std::string noted_model(const TensorFile& file) {
  const auto found = file.metadata.find(model_key);
  return found == file.metadata.end() ? "" : found->second;
}

// Models may have the same tensors and compute different things, so a name counts before the shapes.
const ModelInfo* fitting_model(const TensorFile& file, const Path& path, const std::string& expected) {
  const auto fits = [&](const ModelInfo* model) { return model != nullptr && mismatch(*model, file.tensors).empty(); };
  for (const ModelInfo* named : {model_typed_as(expected), built_in_model(noted_model(file))}) {
    if (fits(named)) return named;
  }
  std::vector<std::string> fitting;
  for (const ModelInfo& model : models()) {
    if (fits(&model)) fitting.push_back(model.name);
  }
  if (fitting.empty()) return nullptr;
  const bool is_for_another = !noted_model(file).empty() && built_in_model(noted_model(file)) == nullptr;
  if (expected.empty() && (fitting.size() > 1 || is_for_another)) {
    fail(path.string(),
         is_for_another ? text(" holds weights of ", noted_model(file), ", which this program lacks. Its") : ": its",
         " tensors fit ", join(fitting, " and "), ". Say which model is to run them with ",
         option_or("model " + fitting.back(), "the command convert, which stores its name"), ".");
  }
  return built_in_model(fitting.front());
}

[[noreturn]] void refuse_misfit(const Path& path, const TensorFile& file, const ModelInfo* expected) {
  if (const std::string noted = noted_model(file); !noted.empty() && built_in_model(noted) == nullptr) {
    fail(path.string(), " holds weights of ", noted,
         ", which this program lacks. Use the program that trained them, or a newer kinet.");
  }
  const NamedTensors& state = file.tensors;
  const ModelInfo& compared = expected != nullptr ? *expected : likeliest(state);
  fail(path.string(), " fits none of kinet's models. For ", compared.name, ", ", mismatch(compared, state),
       ". Give weights that were saved from the model. To fine-tune from the tensors that do fit, train with ",
       option("partial"), ".",
       &likeliest(state) == &compared ? "" : text(" The file is closest to ", likeliest(state).name, "."));
}

void require_known_format(const TensorFile& file, const Path& path) {
  if (const auto found = file.metadata.find(version_key); found != file.metadata.end() && found->second != version) {
    fail(path.string(), " has weights format ", found->second, ", from a newer kinet. Update kinet.");
  }
}

TensorFile require_state(TensorFile file, const Path& path) {
  require_known_format(file, path);
  if (file.metadata.contains("kinet.checkpoint_version")) {
    fail(path.string(), " is for resuming a run. Give the weights.safetensors beside it.");
  }
  return file;
}

TensorFile read_state(const Path& path) { return require_state(read_tensor_file(path), path); }

Weights require_finite(Weights weights) {
  for (const auto& [name, tensor] : weights.state) {
    if (!all_finite(tensor)) {
      fail<NonFinite>(weights.path.string(), " holds NaN or infinity in ", name,
                      ", so its training diverged. Use earlier weights.");
    }
  }
  return weights;
}

Weights weights_of(const ModelInfo& model, const TensorFile& file, const Path& path,
                   const std::vector<std::string>& outside) {
  auto [state, settings, left_out, untold] = model.adapt(file.tensors);
  settings.merge(naming_file(path, [&] { return model.settings_from_file(file.metadata, file.key); }));
  for (const std::string& name : untold) settings.emplace(name, "");
  for (const auto& [key, value] : file.metadata) {
    if (!key.starts_with(setting_prefix)) continue;
    const std::string name = key.substr(setting_prefix.size());
    if (model.rule(name) == nullptr || model.rule(name)->scope != SettingScope::architecture) settings[name] = value;
  }
  ModelSettings trained_with;
  for (const SettingRule& rule : model.rules) {
    if (const auto found = file.metadata.find(text(loss_prefix, rule.name)); found != file.metadata.end())
      trained_with[rule.name] = found->second;
  }
  left_out.insert(left_out.end(), outside.begin(), outside.end());
  return {&model, std::move(state), std::move(settings), path, std::move(left_out), std::move(trained_with)};
}

Weights weights_in(TensorFile file, const Path& path, const std::string& expected) {
  std::optional<Weights> found = recognise_weights(file, path, expected);
  if (!found) refuse_misfit(path, file, expected.empty() ? nullptr : &find_model(expected));
  return require_finite(std::move(*found));
}

}  // namespace

Path weights_file(const Path& path) {
  return is_file(path / "weights.safetensors") ? path / "weights.safetensors" : path;
}

ModelSettings Weights::resolve(ModelSettings given) const {
  for (const SettingRule& rule : model->rules) {
    if (given.contains(rule.name)) given.insert(rule.implies.begin(), rule.implies.end());
  }
  for (const auto& [name, value] : settings) {
    const std::string& chosen = given.emplace(name, value).first->second;
    if (const SettingRule* rule = model->rule(name);
        chosen.empty() && rule != nullptr && !rule->default_value.empty()) {
      fail<UsageError>(path.string(), " does not tell its ", name, ", and a wrong one would give wrong results. Give ",
                       model_option(name), ". ", rule->help, ".");
    }
    if (chosen == value || model->rule(name) == nullptr || model->rule(name)->scope != SettingScope::architecture)
      continue;
    fail<UsageError>(path.string(), " has ", name, " ", value, ", not ", chosen, ". Leave out ", model_option(name),
                     ", or fine-tune with ", option("partial"), ".");
  }
  return model->resolve(given);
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

void Weights::require_model(const std::string& expected) const {
  if (expected.empty() || find_model(expected).name == model->name) return;
  fail(path.string(), " holds weights of ", model->name, ", not of ", expected, ". Use ", option("model", model->name),
       ", or other weights.");
}

std::unique_ptr<Model> Weights::instantiate(const Stream& stream, const ModelSettings& given) const {
  std::unique_ptr<Model> made = model->make(stream, std::nullopt, resolve(given));
  made->parameters().load(state);
  return made;
}

std::string Weights::notice() const {
  return left_out.empty() ? ""
                          : text("Left out of ", path.string(), ", as kinet does not use them: ", join(left_out), ".");
}

Weights read_partial_weights(const Path& path, const std::string& model) {
  TensorFile file = read_state(weights_file(path));
  const std::vector<std::string> outside = unwrap(file.tensors);
  const ModelInfo* named = model.empty() ? built_in_model(noted_model(file)) : &find_model(model);
  Weights weights = weights_of(named != nullptr ? *named : likeliest(file.tensors), file, weights_file(path), outside);
  std::erase_if(weights.settings, [&](const auto& setting) {
    const SettingRule* rule = weights.model->rule(setting.first);
    return rule == nullptr || rule->scope == SettingScope::architecture;
  });
  return require_finite(std::move(weights));
}

Weights read_weights(const Path& given, const std::string& expected) {
  if (!expected.empty()) find_model(expected);
  const Path path = weights_file(given);
  return weights_in(read_state(path), path, expected);
}

Weights decode_weights(std::string_view bytes, const Path& name) {
  return weights_in(require_state(naming_file(name, [&] { return decode_tensor_file(bytes); }), name), name, "");
}

std::optional<Weights> recognise_weights(TensorFile& file, const Path& path, const std::string& expected) {
  const ModelInfo* model = fitting_model(file, path, expected);
  std::vector<std::string> outside;
  if (model == nullptr) {
    outside = unwrap(file.tensors);
    model = fitting_model(file, path, expected);
  }
  if (model == nullptr) return std::nullopt;
  require_known_format(file, path);
  Weights weights = weights_of(*model, file, path, outside);
  weights.require_model(expected);
  ModelSettings settled = weights.settings;
  std::erase_if(settled, [](const auto& setting) { return setting.second.empty(); });
  try {
    settled = model->resolve(settled);
  } catch (const UsageError& error) {
    fail(path.string(), " stores a setting that this kinet does not know (", error.what(), "). Update kinet.");
  }
  for (const SettingRule& rule : model->rules) {
    if (rule.measure != nullptr && settled.at(rule.name) == rule.default_value)
      weights.settings[rule.name] = rule.measure(*weights.instantiate(Stream::create(Device::cpu(), {.threads = 1})));
  }
  return weights;
}

void describe_weights(TensorFile& file, const std::string& model, const ModelSettings& settings) {
  file.metadata[model_key] = model;
  file.metadata[version_key] = text(version);
  file.metadata.try_emplace(weights_checksum_key);
  const ModelInfo* known = built_in_model(model);
  for (const auto& [name, value] : known != nullptr ? known->stored_part(settings) : settings)
    file.metadata[text(setting_prefix, name)] = value;
}

void write_weights(const Path& path, const std::string& model, const NamedTensors& state,
                   const ModelSettings& settings) {
  TensorFile file{state, {{"format", "pt"}}};
  describe_weights(file, model, settings);
  const ModelInfo* known = built_in_model(model);
  for (const auto& [name, value] : known != nullptr ? settings : ModelSettings()) {
    if (known->rule(name)->scope == SettingScope::loss) file.metadata[text(loss_prefix, name)] = value;
  }
  write_safetensors(path, file);
}

}  // namespace kinet
