#pragma once

#include <kinet/data/sets/objects/object_set.h>

// CLEAR MOT and the identity measures, as motmetrics computes them: boxes match from an overlap of one half.
// HOTA is computed on the same boxes.
namespace kinet {

/// Higher-order tracking accuracy (Luiten et al., 2021) is averaged over overlaps from 0.05 to 0.95.
constexpr int hota_thresholds = 19;

/// The counts of one video, in the order of `Tally`. Those of several add up.
enum Tally : uint8_t {
  truths,
  predictions,
  matches,
  switches,
  identified,
  hota_tallies,
  tally_count = hota_tallies + 2 * hota_thresholds
};

/// `tracks` has an entry for each frame. With `by_class`, only boxes of one class match. A track that matches no object
/// and lies mostly in a region to ignore is not counted.
std::vector<double> tally_tracks(const Video& video, const Tracks& tracks, bool by_class);

inline const std::vector<std::string> track_metrics{"mota",     "idf1", "precision", "recall",
                                                    "switches", "hota", "deta",      "assa"};
std::vector<double> track_scores(const std::vector<double>& tallies);

}  // namespace kinet
