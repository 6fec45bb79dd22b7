#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/image.h>
#include <kinet/models/catalogue.h>
#include <kinet/train/optim/optimizer.h>
#include <kinet/train/optim/schedule.h>
#include <kinet/train/run/checkpoint.h>
#include <kinet/train/tasks/benchmark.h>

namespace kinet {

struct Weights;

/// A run with its recipe applied and its data opened and checked. Nothing in it depends on the devices.
struct TrainingJob {
  TrainSettings settings;  ///< With the model, recipe, data, crop, batch size, rate and length filled in.
  ModelInfo model;
  Mix mix;
  std::vector<Benchmark> validation;
  /// A picture of what the model makes of a batch of one. May be null.
  std::function<Image(const Model& model, const NamedTensors& sample)> preview;

  OptimizerOptions optimizer;
  Schedule schedule;
  int64_t validate_every = 0;

  NamedTensors weights;  ///< To start from. Empty for the seed's.
  NamedTensors optimizer_state;
  RunState state;
  bool in_place = false;  ///< It continues in the folder that its checkpoint came from.

  std::vector<std::string> summary;   ///< Lines for people.
  std::string checkpoint_stamp = {};  ///< Of the checkpoint that it continues.
  bool batch_may_grow = false;        ///< To one sample for each replica.
  std::string data_key = {};          ///< Stands for the content of the training data.
  /// The weights of best.safetensors, if their score on this validation data is not known. Later ones have to beat it.
  NamedTensors earlier_best = {};
  NamedTensors average = {};  ///< To continue with `ema`. Empty to start it from the weights.
  std::shared_ptr<const Weights> teacher = nullptr;
};

/// An application's own parts of a run. Each may be left out, but its own model needs its own data.
struct OwnParts {
  /// Makes a replica. The settings' `model` is then a name of one's choice.
  std::function<std::unique_ptr<Model>(const Stream& stream, std::optional<uint64_t> seed)> model;
  Mix data;
  std::vector<Benchmark> validation;
  /// Lets a GPU replay that model's step as a CUDA graph. Its `loss` must then launch the same kernels for every batch,
  /// and neither read a tensor's value on the host nor use a host number that changes from step to step.
  bool replayable = false;
};

KINET_API TrainingJob new_job(TrainSettings settings, const OwnParts& own = {});

/// `settings` are the checkpoint's, with whatever was given anew.
KINET_API TrainingJob resumed_job(Checkpoint checkpoint, TrainSettings settings, const OwnParts& own = {});

/// Applies `freeze` and `freeze_statistics`. Throws `UsageError` for a part that the model lacks.
void freeze_as_asked(const Parameters& parameters, const TrainingJob& job);

}  // namespace kinet
