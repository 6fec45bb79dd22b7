#pragma once

#include <kinet/train/job.h>

// What a run does differently when it starts from trained weights.
namespace kinet {

/// Applies `freeze` and `freeze_statistics`. Throws `UsageError` for a part that the model lacks.
void freeze_as_asked(const Parameters& parameters, const TrainingJob& job);

/// Gives each replica a sample, if the job's batch may grow.
void grow_batch(TrainingJob& job, int replicas);

/// Empty unless the first weights were scored.
std::string before_and_after(const TrainingJob& job, const RunState& state);

}  // namespace kinet
