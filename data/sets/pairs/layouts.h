#pragma once

#include <kinet/data/sets/pairs/pair_set.h>

// The ways in which pairs with flow lie on disk. docs/data.md shows each.
namespace kinet {

/// Whether the source's options ask for the validation part, or else for the training part. No option means both.
bool takes_part(const DataSource& source, bool validation);

/// Pairs made by a random homography from each photograph in and under `root`.
PairSet open_homographies(const Path& root, bool for_training, Size size);

}  // namespace kinet
