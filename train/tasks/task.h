#pragma once

#include <kinet/data/formats/image.h>
#include <kinet/data/sets/dataset.h>
#include <kinet/data/sets/hold_out.h>
#include <kinet/data/sets/source.h>
#include <kinet/models/catalogue.h>
#include <kinet/train/tasks/benchmark.h>

namespace kinet {

/// A set that has been opened, before any of its samples are held out.
struct TrainingSet {
  struct Samples {
    std::string description;  ///< For people: its name, size and layout.
    std::shared_ptr<const Dataset> dataset;
  };

  std::string name;
  int64_t size = 0;
  Size frame_size;
  FramesOf frames;                                  ///< Null if its samples are drawn, and then none can be held out.
  std::function<std::string(int64_t index)> place;  ///< As for `samples_to_hold_out`.
  /// A data set of the `kept` samples, or without that list of all.
  std::function<Samples(const std::optional<Indices>& kept, const ModelSettings& settings)> train_on;
  std::function<Benchmark(const Indices& held, int64_t most_scored)> score_on;

  ModelSettings settings = {};  ///< What the model must have in order to learn it, such as the number of classes.
  ModelSettings fallback = {};  ///< What it has unless another set, the weights or the user say.
  std::map<std::string, int64_t> at_least = {};  ///< Settings that are raised to these values.
  bool sparse = false;                           ///< Only some pixels have labels.
  std::string remark = {};                       ///< It follows the description, unless a teacher labels the set.
  bool has_exact_flow = false;                   ///< Of triplets.
};

struct SetOptions {
  Size size;              ///< Of the crops, and of generated frames.
  bool tolerant = false;  ///< One good sample is enough to open a set.
  /// For scoring interpolation, in place of the benchmark's own.
  std::optional<double> scale;
};

/// All that training and evaluation need to know about one kind of model: its data and its scores.
class Task {
 public:
  virtual ~Task() = default;

  /// What recipes call the source's layout. Empty for a user's own.
  virtual std::string layout_key(const DataSource& source) const = 0;
  /// The part of a set that training on `source` leaves for validation, if it is there.
  virtual std::optional<DataSource> held_out(const DataSource& source) const = 0;

  virtual std::vector<TrainingSet> open_training(const DataSource& source, const Recipe& recipe,
                                                 const SetOptions& options) const = 0;
  virtual std::vector<Benchmark> open_benchmarks(const DataSource& source, const SetOptions& options) const = 0;

  /// A picture of what the model makes of a batch of one, beside the truth.
  virtual Image preview(const Model& model, const NamedTensors& sample) const = 0;
};

const Task& interpolation_task();
const Task& flow_task();
const Task& tracking_task();

inline const Task& task_of(const ModelInfo& model) {
  if (model.task == TaskKind::tracking) return tracking_task();
  return model.task == TaskKind::flow ? flow_task() : interpolation_task();
}

}  // namespace kinet
