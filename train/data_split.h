#pragma once

#include <kinet/train/tasks/task.h>

// Which samples of a run's sets are trained on, and which are scored.
namespace kinet {

/// One set of a mix.
struct SplitSet {
  TrainingSet set;
  double share = 0;  ///< Of its samples, that are to be held out.

  Indices held = {};
  std::optional<Indices> trained = {};  ///< Unset if all are.
};

/// Fills in `held`. `held_before` has the keys of the samples that the run has held out so far, and a set that has some
/// of them keeps to those. Returns the keys of all that are held out now or were before.
std::vector<Fingerprint> hold_out(std::vector<SplitSet>& sets, const std::vector<Fingerprint>& held_before);

/// Fills in `trained`, with the samples that share no frame with a held-out one or with one of `validation`.
void leave_out_scored(std::vector<SplitSet>& sets, const std::vector<Benchmark>& validation);

/// Stands for the content of a set, by a spread of its samples. `fallback` stands for a set that has no frames.
std::string content_key(int64_t size, const FramesOf& frames, const std::string& fallback);

}  // namespace kinet
