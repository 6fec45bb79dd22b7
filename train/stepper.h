#pragma once

#include <kinet/autograd/execution/replay.h>
#include <kinet/core/base/random.h>
#include <kinet/models/model.h>
#include <kinet/train/distributed/reducer.h>
#include <kinet/train/optim/optimizer.h>

namespace kinet {

/// What became of a step. It is the same on all replicas.
struct StepResult {
  double loss;
  std::map<std::string, double> terms;
  UpdateResult update;
};

/// One replica's arithmetic in a step. Only `result` waits for the device.
class Stepper {
 public:
  /// Gives every replica the weights of the first.
  Stepper(const Model& model, const Optimizer& optimizer, Team& team, int member, bool replayable);

  /// Leaves the loss and gradients of the whole batch, of `batch_size` samples, on every replica. `share` is this
  /// replica's part of it, and goes through the model in `passes` pieces. Random ops draw from `random`, and
  /// `first_sample` is the place of the share in the batch. `step` is for the loss.
  void compute_gradients(const NamedTensors& share, int batch_size, int passes, Random random = Random(0),
                         int first_sample = 0, int64_t step = 0);

  /// The previous update's result must have been read.
  void update(double learning_rate);

  /// Of the last update. The next step's gradients may already be under way.
  StepResult result() const;

  /// Ends the exchanges in agreement with the other replicas.
  void finish();

 private:
  /// Each pass gets its piece of `share`, and all of `whole`.
  void run_passes(const NamedTensors& share, const NamedTensors& whole, int batch_size, int passes);
  void note_losses(const Losses& losses, float weight);
  /// Starts to sum the buckets whose gradients are complete, all but the last.
  void send_finished_buckets();
  /// Starts to sum those of the first `count` buckets that are not yet under way.
  void send_buckets(size_t count);

  const Model& model_;
  const Optimizer& optimizer_;
  Team& team_;
  int member_;
  std::optional<Replay> replay_;

  // Bucket i holds the parameters from bounds_[i + 1] to bounds_[i]. Backward reaches the last parameters first.
  std::vector<size_t> bounds_;
  size_t sent_ = 0;
  size_t finished_ = 0;
  size_t unfinished_ = 0;  // The parameters from here on have their whole gradient.

  Random random_{0};  // This and the next are from the last `compute_gradients`.
  int first_sample_ = 0;
  std::vector<std::string> terms_;
  Tensor host_losses_;
  Tensor host_update_;
  Event copied_;
  // Last, so that it is aborted before anything is freed: freeing waits for the device.
  std::unique_ptr<Reducer> reducer_;
};

}  // namespace kinet
