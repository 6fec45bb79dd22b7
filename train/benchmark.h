#pragma once

#include <kinet/models/model.h>

#include <functional>

namespace kinet {

/// Samples on which a model is scored. Many threads call it at once, each with its own model.
struct Benchmark {
  std::string name;
  int64_t size = 0;
  /// The first is the one that picks the best weights.
  std::vector<std::string> metrics;
  /// One sample's value of each metric. Throws `Error` if the sample is bad.
  std::function<std::vector<double>(const Model& model, int64_t index)> score;
  bool lower_is_better = false;  ///< Of the first metric.
  std::string description;       ///< For people: its name, size and layout.
};

}  // namespace kinet
