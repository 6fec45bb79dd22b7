#pragma once

#include <kinet/data/loader/feeder.h>
#include <kinet/train/distributed/deadline.h>
#include <kinet/train/run/divergence.h>
#include <kinet/train/run/pace.h>
#include <kinet/train/run/run_folder.h>
#include <kinet/train/stepper.h>
#include <kinet/train/teacher.h>
#include <kinet/train/trainer.h>
#include <kinet/train/weight_average.h>
#include <set>

namespace kinet {

/// What the replicas of one process share.
struct Run {
  TrainingJob job;
  Placement placement;
  TrainHooks hooks;
  std::unique_ptr<RunFolder> folder;  ///< In the first process. Only rank 0 uses it.
  RunState reached;
  int64_t replayed_steps = 0;
};

/// One device's training loop. All replicas take the same decisions, from sums that they exchange.
class Replica {
 public:
  Replica(const Run& run, Team& team, int member);

  RunState run();
  int64_t replayed_steps() const { return replayed_steps_; }

 private:
  /// A step whose update is enqueued, and whose result has not been read.
  struct Pending {
    std::vector<SampleKey> samples;
    double learning_rate;
    double waited;
    bool replayed;
  };

  LoaderOptions loader_options() const;
  int passes(int64_t samples) const;
  bool is_due(int64_t every) const { return every > 0 && state_.step % every == 0; }
  bool is_last() const { return state_.step == job_.schedule.steps; }
  bool validation_is_due() const;
  /// The model that is scored, shown and written as weights.
  const Model& scored_model() const { return average_ ? average_->model() : *model_; }

  void start();
  /// Returns whether a graph did it.
  bool compute_gradients(const LoadedBatch& batch);
  /// Empty if the run is to end instead.
  std::optional<LoadedBatch> take_batch();
  /// Reads the pending step's result, and does what follows a step: validation, logs, preview and checkpoint.
  void finish_step();
  void log(const StepResult& result, const Pending& step, const Scalars& scores);
  void preview();

  // These are in replica_validation.cpp.
  void take_first_buffers();
  /// The sums of this replica's share of the scores, and then the number of its samples that count.
  std::vector<double> score_share(const Benchmark& benchmark);
  struct Validation {
    Scalars scores;
    double deciding = 0;  ///< The mean over the sets of their first metrics, so that higher is better.
  };
  /// Nothing if the run is to end instead. `title` begins each line that it prints.
  std::optional<Validation> score_model(const std::string& title);
  Scalars validate();
  void score_earlier_best();
  /// Runs the validation before the first step, or one that a kill cut short.
  void validate_if_owed();
  /// The row of step 0 waits for the loss of the first weights, which step 1 computes.
  void log_first_scores(double loss);

  void save();
  void warn_of_divergence(const std::string& sign);
  void handle_non_finite(const StepResult& result, const Pending& step);
  /// Sees to it that the checkpoint is from before the trouble, and says how to go on from it.
  std::string roll_back();

  /// Keeps the error until the run has been saved, and has all replicas end.
  void defer(std::exception_ptr error);
  /// Whether any replica has a reason to end. Also adds up the samples that they skipped.
  bool agree_to_end(int64_t skipped = 0);
  /// If any replica has an error, the first of them throws it, and the others end with the run.
  void raise_first(const std::exception_ptr& error);

  const Run& run_;
  const TrainingJob& job_;
  const TrainSettings& settings_;
  Team& team_;
  int member_;
  int rank_;
  RunFolder* folder_;  // Null except in rank 0.

  Stream stream_;
  std::unique_ptr<Model> model_;
  Optimizer optimizer_;
  Feeder feeder_;
  Stepper stepper_;
  std::optional<WeightAverage> average_;
  std::optional<Teacher> teacher_;

  RunState state_;
  int64_t saved_step_;
  int64_t good_step_;  // Of the checkpoint that a resume takes.
  int64_t replayed_steps_ = 0;
  DivergenceMonitor monitor_;
  bool checkpoint_is_suspect_ = false;  // The loss of its weights was a spike, and none since has been ordinary.
  bool owes_save_ = false;
  Scalars first_scores_;
  std::optional<Pending> pending_;
  std::optional<SampleKey> previewed_;
  std::exception_ptr deferred_;
  std::set<std::string> told_;
  Stopwatch step_clock_;
  Pace pace_;
};

}  // namespace kinet
