#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/files/checksum.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/run/checkpoint.h>

#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace kinet {
namespace {

using Json = nlohmann::json;

// A new setting needs no new version, if its default is what runs did without it.
constexpr const char* version_key = "kinet.checkpoint_version";
constexpr const char* version = "1";
constexpr const char* checksum_key = "kinet.checksum";
constexpr std::string_view weights_prefix = "model/";
constexpr std::string_view optimizer_prefix = "optimizer/";
constexpr std::string_view average_prefix = "average/";

/// Stores each kind of field as JSON, and loads it back.
struct Fields {
  template <class Plain>
  static Json store(const Plain& value) {
    return value;
  }
  template <class Plain>
  static void load(const Json& json, Plain& value) {
    json.get_to(value);
  }

  // A path need not be UTF-8, but JSON must. Such a one is stored as a list of bytes.
  static Json store(const std::string& value) {
    const Json json = value;
    const bool valid = Json::parse(json.dump(-1, ' ', false, Json::error_handler_t::ignore)) == json;
    return valid ? json : Json(std::vector<uint8_t>(value.begin(), value.end()));
  }
  static void load(const Json& json, std::string& value) {
    const auto bytes = json.is_array() ? json.get<std::vector<uint8_t>>() : std::vector<uint8_t>();
    value = json.is_array() ? std::string(bytes.begin(), bytes.end()) : json.get<std::string>();
  }

  static Json store(Size size) { return {size.width, size.height}; }
  static void load(const Json& json, Size& size) { size = {json.at(0), json.at(1)}; }

  static Json store(const std::vector<DataSource>& sources) {
    Json list = Json::array();
    for (const DataSource& source : sources) {
      list.push_back({{"name", store(source.name)},
                      {"path", store(source.path.string())},
                      {"options", source.options},
                      {"repeats", source.repeats}});
    }
    return list;
  }
  static void load(const Json& json, std::vector<DataSource>& sources) {
    for (const Json& entry : json) {
      DataSource& source = sources.emplace_back();
      std::string path;
      load(entry.at("name"), source.name);
      load(entry.at("path"), path);
      source.path = path;
      load(entry.at("options"), source.options);
      load(entry.at("repeats"), source.repeats);
    }
  }

  template <class Inner>
  static Json store(const std::optional<Inner>& value) {
    return value ? store(*value) : Json();
  }
  template <class Inner>
  static void load(const Json& json, std::optional<Inner>& value) {
    if (!json.is_null()) load(json, value.emplace());
  }
};

template <class State, class Visit>
void for_each_counter(State& state, const Visit& visit) {
  visit("step", state.step);
  visit("epoch", state.position.epoch);
  visit("offset", state.position.offset);
  visit("samples-per-epoch", state.samples_per_epoch);
  visit("skipped-samples", state.skipped_samples);
  visit("skipped-steps", state.skipped_steps);
  visit("best-score", state.best_score);
}

// A checkpoint may lack these.
template <class State, class Visit>
void for_each_note(State& state, const Visit& visit) {
  visit("first-score", state.first_score);
  visit("last-score", state.last_score);
  visit("owes-validation", state.owes_validation);
  visit("usual-loss", state.usual_loss);
  visit("validation-key", state.validation_key);
  visit("held-out", state.held_out);
  visit("first-settings", state.first_settings);
}

std::string checksum_of(const TensorFile& file) {
  std::string described;
  for (const auto& [key, value] : file.metadata)
    described += key == "kinet.settings" || key == "kinet.state" ? value : "";
  return kinet::checksum_of(file.tensors, described);
}

Path checkpoint_file(const Path& path) {
  if (is_file(path)) return path;
  if (!is_folder(path))
    fail("cannot resume ", path.string(), ": there is no such folder. Give the ", option_or("out", "folder"),
         " of a run.");
  if (is_file(path / checkpoint_name) || is_file(path / previous_checkpoint_name)) return path / checkpoint_name;
  fail("cannot resume ", path.string(), ": it has no ", checkpoint_name, ". ",
       is_file(path / "weights.safetensors")
           ? text("Start a new run from its weights, with ", option("weights"), ".")
           : text("Start the run again, without ", option_or("resume", "resuming"), "."));
}

struct Damaged : Error {
  using Error::Error;
};

[[noreturn]] void refuse_other_file(const Path& path) {
  fail(path.string(), " is not a checkpoint. Give ", option_or("resume", "read_checkpoint"),
       " the run's folder, or start a new run with ", option("weights"), ".");
}

TensorFile read_container(const Path& path) {
  if (!is_file(path)) fail<Damaged>(path.string(), " is missing.");
  const MappedFile bytes(path);
  const bool is_ours = path.filename() == checkpoint_name || path.filename() == previous_checkpoint_name;
  if (!is_ours && !is_safetensors(bytes.bytes())) refuse_other_file(path);
  try {
    return decode_safetensors(bytes.bytes());
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    const std::string why = error.what();
    fail<Damaged>(path.string(), " is damaged: ", why.substr(0, why.find(". ")), ".");
  }
}

Checkpoint read_one(const Path& path) {
  TensorFile file = read_container(path);
  if (file.metadata.contains(checksum_key) && !file.metadata.contains(version_key))
    fail<Damaged>(path.string(), " is damaged: it has no version.");
  if (!file.metadata.contains(version_key)) refuse_other_file(path);
  if (file.metadata[version_key] != version) {
    fail(path.string(), " has checkpoint format ", file.metadata[version_key], ", from a newer kinet. Update kinet.");
  }
  if (file.metadata.contains(checksum_key) && file.metadata[checksum_key] != checksum_of(file))
    fail<Damaged>(path.string(), " is damaged: its checksum does not match.");
  Checkpoint checkpoint;
  try {
    const Json settings = Json::parse(file.metadata["kinet.settings"]);
    const Json state = Json::parse(file.metadata["kinet.state"]);
    for_each_setting(checkpoint.settings, [&](const char* key, auto& field) {
      if (settings.contains(key)) Fields::load(settings[key], field);
    });
    for_each_counter(checkpoint.state, [&](const char* key, auto& field) { Fields::load(state.at(key), field); });
    for_each_note(checkpoint.state, [&](const char* key, auto& field) {
      if (state.contains(key)) Fields::load(state[key], field);
    });
    const RunState& read = checkpoint.state;
    if (std::min({read.step, read.position.epoch, read.position.offset}) < 0) fail("a counter is negative");
  } catch (const std::exception& error) {
    fail<Damaged>(path.string(), " is damaged (", error.what(), ").");
  }
  for (const auto& [name, tensor] : file.tensors) {
    if (name.starts_with(weights_prefix)) checkpoint.weights[name.substr(weights_prefix.size())] = tensor;
    if (name.starts_with(optimizer_prefix)) checkpoint.optimizer[name.substr(optimizer_prefix.size())] = tensor;
    if (name.starts_with(average_prefix)) checkpoint.average[name.substr(average_prefix.size())] = tensor;
  }
  return checkpoint;
}

}  // namespace

SettingKeys keys_of_settings(const TrainSettings& settings) {
  SettingKeys keys;
  for_each_setting(settings, [&](const char* flag, const auto& field) {
    if (!is_placement_setting(flag))
      keys[flag] = checksum(Fields::store(field).dump(-1, ' ', false, Json::error_handler_t::replace));
  });
  for (const auto& [flag, file] : {std::pair{"weights", settings.weights}, {"teacher", settings.teacher}})
    keys[flag] = static_cast<uint32_t>(file.empty() ? 0 : file_fingerprint(weights_file(file), 1 << 20));
  return keys;
}

void write_checkpoint(const Path& path, const Checkpoint& checkpoint) {
  TensorFile file;
  for (const auto& [prefix, tensors] : {std::pair{weights_prefix, &checkpoint.weights},
                                        {optimizer_prefix, &checkpoint.optimizer},
                                        {average_prefix, &checkpoint.average}}) {
    for (const auto& [name, tensor] : *tensors) {
      if (!all_finite(tensor)) {
        fail<NonFinite>("after step ", checkpoint.state.step, ", ", prefix, name,
                        " holds NaN or infinity, so it was not saved. Resume with a lower ",
                        option_or("lr", "learning rate"), ", or with ", option("clip"), ".");
      }
      file.tensors[text(prefix, name)] = tensor;
    }
  }
  Json settings;
  Json state;
  for_each_setting(checkpoint.settings,
                   [&](const char* key, const auto& field) { settings[key] = Fields::store(field); });
  for_each_counter(checkpoint.state, [&](const char* key, const auto& field) { state[key] = Fields::store(field); });
  for_each_note(checkpoint.state, [&](const char* key, const auto& field) { state[key] = Fields::store(field); });
  file.metadata = {{version_key, version}, {"kinet.settings", settings.dump()}, {"kinet.state", state.dump()}};
  file.metadata.emplace(checksum_key, checksum_of(file));
  write_safetensors(path, file);
}

std::string checkpoint_stamp(const Path& folder) {
  struct stat status {};
  stat((folder / checkpoint_name).c_str(), &status);
  return text(status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec);
}

Checkpoint read_checkpoint(const Path& given) {
  const Path path = checkpoint_file(given);
  const Path folder = path.has_parent_path() ? path.parent_path() : ".";
  const std::string stamp = checkpoint_stamp(folder);
  Checkpoint checkpoint;
  try {
    checkpoint = read_one(path);
  } catch (const Damaged& damage) {
    const Path previous = folder / previous_checkpoint_name;
    if (path.filename() != checkpoint_name || !is_file(previous))
      fail(damage.what(), " Start a new run from the weights beside it, with ", option("weights"), ".");
    try {
      checkpoint = read_one(previous);
    } catch (const Error& second) {
      fail(damage.what(), " ", second.what(), " Start a new run from the weights beside them, with ", option("weights"),
           ".");
    }
    checkpoint.notice =
        text(damage.what(), " The one before it, of step ", checkpoint.state.step, ", is used instead.");
  }
  checkpoint.settings.out = folder;
  checkpoint.stamp = stamp;
  return checkpoint;
}

}  // namespace kinet
