#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/loader/loader.h>
#include <kinet/train/run/settings.h>

namespace kinet {

/// A checksum of each setting that is no placement setting, by its flag.
using SettingKeys = std::map<std::string, uint32_t>;
/// The keys of a run's settings. The initial weights and the teacher count by their content.
SettingKeys keys_of_settings(const TrainSettings& settings);

/// How far a run has come.
struct RunState {
  int64_t step = 0;  ///< Steps done.
  DataPosition position;
  int64_t samples_per_epoch = 0;
  int64_t skipped_samples = 0;
  int64_t skipped_steps = 0;
  std::optional<double> best_score;        ///< Negated if a lower one is better.
  std::optional<double> first_score = {};  ///< These two likewise: before the first step, and at the last validation.
  std::optional<double> last_score = {};
  bool owes_validation = false;         ///< This step's was due, and has not been finished.
  double usual_loss = 0;                ///< The highest that the loss's running mean has been.
  std::string validation_key = {};      ///< Stands for the samples and settings that the scores are of.
  std::vector<uint64_t> held_out = {};  ///< The keys of the samples that are held out.
  SettingKeys first_settings =
      {};  ///< As they were given when the run began, so that the same command can continue it.
};

/// All that resuming needs. docs/contributing/trainer.md describes the file.
struct Checkpoint {
  TrainSettings settings;
  RunState state;
  NamedTensors weights;
  NamedTensors optimizer;
  std::string notice = {};    ///< If the latest file was damaged and this is the one before, a sentence that says so.
  std::string stamp = {};     ///< `checkpoint_stamp` of its folder when it was read.
  NamedTensors average = {};  ///< Of the weights, in a run with `ema`.

  /// What the run's weights files hold.
  const NamedTensors& weights_to_use() const { return average.empty() ? weights : average; }
};

constexpr const char* checkpoint_name = "checkpoint.safetensors";
constexpr const char* best_weights_name = "best.safetensors";
constexpr const char* diverged_checkpoint_name = "checkpoint.diverged.safetensors";
constexpr const char* previous_checkpoint_name = "checkpoint.previous.safetensors";

/// A string that changes whenever the folder's checkpoint is replaced.
std::string checkpoint_stamp(const Path& folder);

/// Refuses, with `NonFinite`, to store NaN or infinity.
KINET_API void write_checkpoint(const Path& path, const Checkpoint& checkpoint);

/// `path` is the file or a run's folder. `settings.out` becomes the folder where it was found, so a run can be moved.
/// For a folder whose checkpoint is damaged, it gives the one before.
KINET_API Checkpoint read_checkpoint(const Path& path);

}  // namespace kinet
