#pragma once

#include <kinet/data/sets/objects/object_set.h>
#include <kinet/train/tasks/benchmark.h>

// CLEAR MOT, the identity measures and HOTA, as TrackEval computes them, which the benchmarks score with.
namespace kinet {

/// Higher-order tracking accuracy (Luiten et al., 2021) is averaged over overlaps from 0.05 to 0.95.
constexpr int hota_thresholds = 19;

/// The counts of one video. Those of several add up.
enum Tally : uint8_t {
  truths,
  predictions,
  matches,
  switches,
  identified,
  anonymous,  ///< Above 0 if the labels or the results have no identities.
  hota_tallies,
  tally_count = hota_tallies + 2 * hota_thresholds
};

/// The tallies of all classes together, and then those of each. `results` has an entry for each frame of the video,
/// and may have more. Without `by_class`, any two boxes may match, and the classes' own tallies are 0.
std::vector<double> tally_tracks(const ObjectSet& set, const Video& video, ScoredFrames results, bool by_class);

/// MOTA, IDF1, precision, recall, switches, HOTA, DetA and AssA. One that the boxes cannot support is NaN.
std::vector<double> track_scores(const std::vector<double>& tallies);

/// All of a set's benchmark but its description and what needs its pictures.
Benchmark tracking_benchmark(const ObjectSet& set);

}  // namespace kinet
