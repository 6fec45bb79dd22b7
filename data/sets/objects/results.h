#pragma once

#include <kinet/data/sets/objects/object_set.h>

// A tracker's boxes, with the frames and the classes of the set that they are scored on.
namespace kinet {

/// What the scores lack if the labels or the results have no identities.
constexpr const char* without_identities =
    "IDF1, HOTA, AssA and switches are left out, and MOTA counts only misses and false boxes";

struct TrackResults {
  std::vector<ScoredFrames> videos;  ///< For each of the set's. One that may go on can have more frames than it lists.
  bool by_class = true;              ///< Otherwise the set has several classes, and the results say none.
  std::vector<std::string> notes = {};  ///< Sentences on how they were read.
};

/// Reads a folder with a table for each video, or the one table of a single video. If the set is of still pictures
/// that have no table each, the pictures of each folder become a video first.
TrackResults read_results(ObjectSet& set, const Path& place);

/// The set's label for each of a tracker's classes, or 0 where it has none of that name.
std::vector<int> labels_named(const ObjectSet& set, const std::vector<std::string>& names);

}  // namespace kinet
