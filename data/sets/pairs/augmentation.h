#pragma once

#include <kinet/data/sets/dataset.h>
#include <kinet/data/sets/pairs/pair_set.h>

namespace kinet {

/// Samples with "first", "last", "flow" and "valid". `style` is "ptlflow", "raft", "raft-without-eraser" or "none",
/// which only crops. `stage` is the recipe's name, on which some ranges depend. docs/contributing/trainer.md has the
/// details.
std::shared_ptr<const Dataset> training_samples(PairSet set, Size crop, const std::string& style,
                                                const std::string& stage);

}  // namespace kinet
