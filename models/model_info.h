#pragma once

#include <kinet/core/base/api.h>
#include <kinet/models/model.h>

#include <functional>
#include <memory>

namespace kinet {

/// Changes the usual first values of a run from scratch, which are as in a PyTorch `state_dict`.
using Initialiser = void (*)(NamedTensors& state);

/// A named way to train a model.
struct Recipe {
  std::string name;
  std::string data = {};  ///< A mix of named sets.
  int64_t epochs = 0;     ///< One of these two is the length.
  int64_t steps = 0;
  int batch_size = 8;  ///< Over all devices.
  int per_device = 0;  ///< The share of it that the authors gave one GPU. 0 is all.
  Size crop = {256, 256};
  std::string schedule = "constant";
  double learning_rate = 1e-4;
  double final_learning_rate = 0;  ///< For the cosine schedule.
  int64_t decay_every = 0;         ///< These three are for the step schedule.
  double decay_share = 1.0 / 3;    ///< Of the run, if no steps are given.
  double decay_factor = 0.1;
  double weight_decay = 0;
  double clip = 0;
  int64_t epochs_per_validation = 1;
  int64_t steps_per_validation = 0;  ///< If set, in place of the epochs.
  std::string augmentation = {};     ///< "none", or for flow "raft" in place of PTLFlow's.
  ModelSettings settings = {};
  std::string optimizer = "adamw";
  std::optional<int64_t> warmup = {};
  Initialiser initialise = nullptr;
  int64_t most_warmup = 0;          ///< Without a `warmup`: half the run, but no more steps than these.
  bool batch_grows = false;         ///< To one sample for each replica.
  double hold_out = 0;              ///< The share of the data to validate on, if there is no other.
  int freeze_statistics_below = 0;  ///< With a smaller batch, the batch norms keep their running statistics.
  /// It needs trained weights, scores them first, and keeps their loss and their input size.
  bool continues_weights = false;
};

/// What a setting is about. That decides where it is stored.
enum class SettingScope : uint8_t {
  architecture,  ///< It shapes the tensors. Weights files store it, and it cannot change.
  weights,       ///< It says how these weights must be run. Their files store it.
  inference,
  loss,  ///< Weights files note it, and fine-tuning keeps it.
  data
};

/// Which help of infer and evaluate lists a setting's flag. With `none`, only train has the flag.
enum class FlagListing : uint8_t { none, all_flags, common_flags };

/// One of a model's `ModelSettings`. It takes one of `words`, a number from `low` to `high`, or what it `accepts`.
struct SettingRule {
  std::string name;
  SettingScope scope = SettingScope::inference;
  std::string default_value = {};
  std::vector<std::string> words = {};
  double low = 1;
  double high = 0;
  bool whole = true;
  std::string form = {};  ///< What `accepts` does, in words.
  bool (*accepts)(const std::string& value) = nullptr;

  /// With a sentence here, the commands have a flag of this name. Their help adds the default.
  std::string help = {};
  std::string value_name = "N";  ///< How that help shows the flag's value. Empty for a switch.
  FlagListing listing = is_for_running() ? FlagListing::all_flags : FlagListing::none;
  bool shown = is_for_running();  ///< The commands print it when they start.

  /// If set, it finds the value by running the weights, where their file has none. A new run does not inherit it.
  std::string (*measure)(const Model& model) = nullptr;
  ModelSettings implies = {};   ///< What a user who gives this setting also means, unless they say otherwise.
  std::string fast_value = {};  ///< What `infer`'s fast preset takes, unless the user gives the setting.

  bool is_stored() const { return scope == SettingScope::architecture || scope == SettingScope::weights; }
  bool is_for_running() const { return scope == SettingScope::weights || scope == SettingScope::inference; }
};

/// A file's tensors as a model takes them.
struct Adapted {
  NamedTensors state;
  ModelSettings settings = {};             ///< What their names and shapes tell.
  std::vector<std::string> left_out = {};  ///< Parts that kinet has no use for.
  std::vector<std::string> untold = {};    ///< Settings that must come from the rest of the file, or from the user.
};

/// A model's entry in the catalogue: all that the commands, the trainer and the task classes know about it.
struct KINET_API ModelInfo {
  std::string name;
  TaskKind task = {};                ///< `register_model` sets it.
  int stride = 1;                    ///< Training crops are multiples of it.
  std::vector<Recipe> recipes = {};  ///< They come before those of its `recipe_file`. The first is the default.
  std::vector<SettingRule> rules = {};
  ModelSettings defaults = {};  ///< Other defaults for the settings that its task brings, such as "gamma".
  /// Training on so many pixels in float32 needs up to `bytes_per_pass`. Unless told otherwise, a CPU replica takes no
  /// more in one pass, and a GPU takes as many times that as it has room for.
  static constexpr double bytes_per_pass = 4e9;
  int64_t pixels_per_pass = int64_t{512} * 384;
  /// Makes the network, with its loss. The settings are complete, and have been checked.
  std::function<std::unique_ptr<Model>(const Stream& stream, std::optional<uint64_t> seed,
                                       const ModelSettings& settings)>
      construct = nullptr;
  /// A training batch of the right shapes, for planning and timing.
  std::function<NamedTensors(int samples, Size size, const Stream& stream)> example_batch = nullptr;
  /// Inference on such a batch, of any size.
  std::function<Tensor(const Model& model, const NamedTensors& batch)> infer = nullptr;
  /// Whether a GPU may replay its work as a CUDA graph. It must then call the same ops whenever the shapes are the
  /// same, and neither read a tensor on the host nor use a host number that changes.
  bool replayable = true;
  /// Weights are recognised as this model's if their names and shapes, after this, are those of its parameters.
  std::function<Adapted(const NamedTensors& state)> adapt = [](const NamedTensors& state) { return Adapted{state}; };
  /// The settings that others' files tell by the values beside their weights, or by the key that those lie under. It
  /// throws for a value that kinet's network cannot follow.
  std::function<ModelSettings(const std::map<std::string, std::string>& metadata, const std::string& key)>
      settings_from_file = [](const auto&, const auto&) { return ModelSettings(); };
  bool has_bundled_weights = false;
  std::string published_weights = {};  ///< Where the authors' checkpoints are.
  std::string encoder = "encoder";     ///< The name of the part that makes the features.
  std::string recipe_file = {};        ///< Its name in train/recipes/ and weights/recipes/.

  /// `given`, and the default of each other setting. Throws `UsageError` for one that the model cannot take.
  ModelSettings resolve(ModelSettings given) const;
  /// The resolved settings that belong in a weights file.
  ModelSettings stored_part(const ModelSettings& given) const;
  /// Null if there is no such setting.
  const SettingRule* rule(const std::string& setting) const;
  /// " (iters 12, norm-groups 8)": the settings that are `shown`. Empty if there are none.
  std::string describe(const ModelSettings& resolved) const;

  std::unique_ptr<Model> make(const Stream& stream, std::optional<uint64_t> seed,
                              const ModelSettings& given = {}) const;
};

}  // namespace kinet
