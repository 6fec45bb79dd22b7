#pragma once

#include <kinet/core/base/api.h>
#include <kinet/train/job.h>
#include <kinet/train/run/placement.h>

namespace kinet {

struct TrainProgress {
  int64_t step;
  int64_t steps;
  double loss;
  double samples_per_second;  ///< These three are averages over the last half minute or so.
  double data_wait;           ///< The share of the time that went in waiting for samples.
  double seconds_left;
  bool logged;          ///< The step has a line in metrics.jsonl.
  bool steady = false;  ///< Enough ordinary steps have been timed for `seconds_left` to hold.
};

/// How a run talks to its caller. Replicas call these from their own threads.
struct TrainHooks {
  std::function<void(const std::string& line)> notice = [](const std::string&) {};
  /// After each step, from the first replica of the run.
  std::function<void(const TrainProgress&)> progress = [](const TrainProgress&) {};
  /// Once this is true in any process, the run saves and ends.
  std::function<bool()> should_stop = [] { return false; };
};

struct TrainResult {
  Path folder;  ///< Empty except in the first process.
  RunState state;
  bool finished;      ///< False if it was stopped.
  int64_t steps = 0;  ///< Those that this call made, and of them those that the first replica replayed as a graph.
  int64_t replayed_steps = 0;
  std::string scores =
      {};  ///< If the first weights were scored, a sentence that compares them with the last and the best.
};

/// In one process, on the devices that the settings name.
KINET_API TrainResult train(TrainingJob job, TrainHooks hooks = {});

/// Runs this process's replicas. `cluster` is null for a run of one process.
KINET_API TrainResult train(TrainingJob job, const Placement& placement, TrainHooks hooks = {},
                            const std::shared_ptr<Cluster>& cluster = nullptr);

}  // namespace kinet
