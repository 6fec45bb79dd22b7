#pragma once

#include <kinet/models/model.h>

#include <functional>

namespace kinet {

/// Samples on which a model is scored. Many threads call it at once, each with its own model.
struct Benchmark {
  using Working = std::function<void()>;

  std::string name;
  int64_t size = 0;
  /// The first is the one that picks the best weights.
  std::vector<std::string> metrics;
  /// One sample's value of each metric, or its tallies. Throws `Error` if the sample is bad. A long one calls `working`
  /// now and then. A sample that gives nothing does not count.
  std::function<std::vector<double>(const Model& model, int64_t index, const Working& working)> score;
  bool lower_is_better = false;  ///< Of the first metric.
  std::string description;       ///< For people: its name, size and layout.
  /// For metrics that are not means over the samples: the number of tallies, and the metrics from their sums.
  size_t tallies = 0;
  std::function<std::vector<double>(const std::vector<double>& sums)> from_tallies;

  /// Names a sample, by its files if it has any. May be null.
  std::function<std::string(int64_t index)> describe = nullptr;

  /// What a method without a model is called, and its value of the first metric on one sample. May be left out.
  std::string baseline_name = {};
  std::function<double(int64_t index)> baseline = nullptr;

  /// The fingerprints of a sample's files, by which training leaves them out. May be null.
  std::function<std::vector<uint64_t>(int64_t index)> frames = nullptr;
  std::string why_uncounted = "give no score";  ///< Completes "N samples ...".

  /// With tallies, `score` may go on to give those of each of these. A metric that they cannot support is NaN.
  std::vector<std::string> classes = {};
  std::string rules = {};               ///< The name of those that it scores by, where there are several.
  std::vector<std::string> notes = {};  ///< Sentences that a reader of its scores needs.

  /// The length of what `score` gives.
  size_t width() const { return from_tallies ? tallies * (1 + classes.size()) : metrics.size(); }

  /// Each metric, from the sums of what `score` gave for so many samples.
  std::vector<double> results(std::vector<double> sums, double samples) const {
    if (from_tallies) return from_tallies(sums);
    for (double& sum : sums) sum /= samples;
    return sums;
  }
};

}  // namespace kinet
