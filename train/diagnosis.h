#pragma once

#include <kinet/train/job.h>

namespace kinet {

/// One sample as a batch of one, on `stream`.
NamedTensors sample_on(const Stream& stream, const TrainingJob& job, SampleKey key);

/// Runs each sample alone, forward and backward, and describes the first to give NaN or infinity: its files and the
/// first bad tensor. Empty if none does. `complete` adds what the loss needs beside the sample. It leaves the gradients
/// in disorder.
std::string find_non_finite(const Model& model, const TrainingJob& job, const std::vector<SampleKey>& samples,
                            const std::function<void(NamedTensors& sample)>& complete);

}  // namespace kinet
