#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/shape.h>
#include <kinet/data/sets/source.h>
#include <kinet/models/settings.h>

#include <optional>

namespace kinet {

/// Everything that defines a run; a checkpoint stores all of it. Each field is the flag of that name, and
/// docs/training.md explains them. What is left unset comes from the model's recipe or from the machine.
struct TrainSettings {
  std::string model;
  std::string recipe;
  std::string weights;
  bool partial = false;
  std::string out;
  uint64_t seed = 1234;
  ModelSettings model_settings;

  std::vector<DataSource> data;
  std::optional<std::vector<DataSource>> val;  ///< Unset: the test split of `data`, if it has one.
  std::optional<Size> crop;
  std::optional<int> batch_size;
  std::optional<int> accumulate;
  std::optional<int64_t> steps;
  std::optional<int64_t> epochs;
  bool skip_bad = false;
  bool no_augment = false;

  std::string optimizer;
  double momentum = 0.9;
  std::optional<double> weight_decay;
  std::optional<double> clip;
  std::string schedule;
  std::optional<double> lr;
  std::optional<double> final_lr;
  std::optional<int64_t> warmup;
  std::optional<int64_t> decay_every;
  std::optional<double> decay_factor;
  int64_t skip_nonfinite = 0;

  std::string device = "auto";
  std::string gpus;
  std::optional<int> replicas;
  std::optional<int> threads;
  std::optional<int> workers;
  int64_t queue_mb = 512;
  std::optional<int64_t> cache_mb;
  std::string precision = "fp32";  ///< Or "auto", as the command has it. A run stores what that came to.
  double timeout = 600;

  int64_t save_every = 1000;
  int64_t log_every = 10;
  int64_t preview_every = 1000;
  std::optional<int64_t> val_every;

  bool no_graphs = false;

  std::optional<double> hold_out = {};
  std::string freeze = {};  ///< Names of parts of the model, with commas between them.
  std::optional<bool> freeze_statistics = {};
  bool train_on_val = false;
  double ema = 0;
  std::string teacher = {};

  bool operator==(const TrainSettings& other) const = default;
};

/// Calls `visit(flag, field)` for each setting.
template <class Settings, class Visit>
void for_each_setting(Settings& s, const Visit& visit) {
  visit("model", s.model);
  visit("recipe", s.recipe);
  visit("weights", s.weights);
  visit("partial", s.partial);
  visit("out", s.out);
  visit("seed", s.seed);
  visit("model-settings", s.model_settings);
  visit("data", s.data);
  visit("val", s.val);
  visit("crop", s.crop);
  visit("batch-size", s.batch_size);
  visit("accumulate", s.accumulate);
  visit("steps", s.steps);
  visit("epochs", s.epochs);
  visit("skip-bad", s.skip_bad);
  visit("no-augment", s.no_augment);
  visit("optimizer", s.optimizer);
  visit("momentum", s.momentum);
  visit("weight-decay", s.weight_decay);
  visit("clip", s.clip);
  visit("schedule", s.schedule);
  visit("lr", s.lr);
  visit("final-lr", s.final_lr);
  visit("warmup", s.warmup);
  visit("decay-every", s.decay_every);
  visit("decay-factor", s.decay_factor);
  visit("skip-nonfinite", s.skip_nonfinite);
  visit("device", s.device);
  visit("gpus", s.gpus);
  visit("replicas", s.replicas);
  visit("threads", s.threads);
  visit("workers", s.workers);
  visit("queue-mb", s.queue_mb);
  visit("cache-mb", s.cache_mb);
  visit("precision", s.precision);
  visit("timeout", s.timeout);
  visit("save-every", s.save_every);
  visit("log-every", s.log_every);
  visit("preview-every", s.preview_every);
  visit("val-every", s.val_every);
  visit("no-graphs", s.no_graphs);
  visit("hold-out", s.hold_out);
  visit("freeze", s.freeze);
  visit("freeze-statistics", s.freeze_statistics);
  visit("train-on-val", s.train_on_val);
  visit("ema", s.ema);
  visit("teacher", s.teacher);
}

/// Whether a setting only says where and with what means a run computes. Hosts and restarts may differ in those.
bool is_placement_setting(const std::string& flag);

/// Throws `UsageError` for a value that is out of range or a name that is unknown.
KINET_API void validate(const TrainSettings& settings);

}  // namespace kinet
