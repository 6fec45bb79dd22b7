#pragma once

#include <kinet/data/files/file.h>

namespace kinet {

/// Consecutive frames of a benchmark's test set.
struct TestSequence {
  std::vector<Path> frames;
  std::vector<Path> flows;  ///< Where the flow from each but the last goes, within a submission.
};

/// The test frames of Sintel, KITTI 2012 or KITTI 2015. Throws if the folder has none of them.
std::vector<TestSequence> list_test_sequences(const Path& root);

}  // namespace kinet
