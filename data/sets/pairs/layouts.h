#pragma once

#include <kinet/data/sets/pairs/pair_set.h>

// The ways in which pairs with flow lie on disk. docs/data.md shows each.
namespace kinet {

/// The first frame, the last, and the flow. Strings take a tenth of the memory of paths.
using PairFiles = std::array<std::string, 3>;

struct PairLayout {
  const char* key;
  const char* title;
  const char* expected;  ///< What such a folder holds, for errors.
  std::vector<std::string> options;
  float limit;  ///< A component that reaches it makes its vector invalid.
  bool (*recognise)(const Path& root);
  std::vector<PairFiles> (*list)(const Path& root, const DataSource& source);
};

/// Whether the source's options ask for the validation part, or else for the training part. No option means both.
bool takes_part(const DataSource& source, bool validation);

/// The published layouts.
const std::vector<PairLayout>& pair_layouts();

/// Pairs made by a random homography from each photograph in and under `root`.
PairSet open_homographies(const Path& root, bool for_training, Size size);

}  // namespace kinet
