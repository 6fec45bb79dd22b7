#pragma once

#include <kinet/data/sets/objects/object_set.h>
#include <kinet/data/sets/pairs/pair_set.h>
#include <kinet/data/sets/triplets/triplet_set.h>

namespace kinet {

/// A kind of data set, and how to open it. `Set` is `PairSet` for flow, `TripletSet` for interpolation, or `ObjectSet`
/// for tracking. kinet crops, augments, mixes and scores its samples.
template <class Set>
struct DatasetInfo {
  std::string name;  ///< For mixes and roots. A recipe of this name is the set's usual one.
  /// Lists the samples, and should read none. `split` is `train` for the training part, and `test` for the other.
  std::function<Set(const DataSource& source, Split split)> open;
  /// If it has a part to validate on, the option that names that, such as "val". "train" names the other.
  std::string validation = {};
  std::vector<std::string> options = {};  ///< The other words that may follow its name.
  bool needs_root = true;                 ///< Otherwise its name is enough, as for a set that draws its samples.

  /// If set, the set is known by what a folder holds, and not by its name.
  bool (*recognise)(const Path& root) = nullptr;
  std::string expected = "the samples of that set";  ///< What such a folder holds, for errors.
  /// With no option it means both parts, as in PTLFlow, and so leaves none to validate on.
  bool whole_by_default = false;
  /// For triplets: the options that `open` is called with one by one, since each is scored apart.
  std::vector<std::string> (*subsets)(const DataSource& source) = nullptr;
};

/// Call it before other threads use kinet. A folder that several sets recognise belongs to the one that came last.
/// Throws if the name is taken.
template <class Set>
KINET_API void register_dataset(DatasetInfo<Set> info);

}  // namespace kinet
