#include <kinet/train/metrics/assignment.h>
#include <kinet/train/metrics/hota.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace kinet {
namespace {

using Ids = std::pair<int64_t, int64_t>;

Ids ids_of(const FrameOverlaps& frame, int object, int track) { return {frame.objects[object], frame.tracks[track]}; }

/// How well each object and track go together over the whole video.
class Alignment {
 public:
  explicit Alignment(const std::vector<FrameOverlaps>& frames) {
    for (const FrameOverlaps& frame : frames) {
      for (const int64_t id : frame.objects) ++object_frames_[id];
      for (const int64_t id : frame.tracks) ++track_frames_[id];
      std::vector<double> of_object(frame.objects.size());
      std::vector<double> of_track(frame.tracks.size());
      for (const auto& [object, track, overlap] : frame.pairs) {
        of_object[object] += overlap;
        of_track[track] += overlap;
      }
      for (const auto& [object, track, overlap] : frame.pairs)
        shared_[ids_of(frame, object, track)] += overlap / (of_object[object] + of_track[track] - overlap);
    }
  }

  /// Frames in common, as a share of those in which either appears.
  double jaccard(const Ids& ids, double common) const {
    return common / std::max(object_frames_.at(ids.first) + track_frames_.at(ids.second) - common, 1.0);
  }
  double of(const Ids& ids) const { return jaccard(ids, shared_.at(ids)); }

 private:
  std::map<int64_t, double> object_frames_, track_frames_;
  std::map<Ids, double> shared_;
};

}  // namespace

std::vector<double> tally_hota(const std::vector<FrameOverlaps>& frames) {
  const Alignment alignment(frames);
  std::map<Ids, std::array<double, hota_thresholds>> matches;
  for (const FrameOverlaps& frame : frames) {
    std::vector<Edge> edges;
    edges.reserve(frame.pairs.size());
    for (const auto& [object, track, overlap] : frame.pairs)
      edges.push_back({object, track, alignment.of(ids_of(frame, object, track)) * overlap});
    for (const int edge : best_matching(edges)) {
      const auto& [object, track, overlap] = frame.pairs[edge];
      auto& counts = matches[ids_of(frame, object, track)];
      for (int i = 0; i < hota_thresholds; ++i) counts.at(i) += overlap >= (i + 1) / 20.0 - 1e-15 ? 1 : 0;
    }
  }
  std::vector<double> tallies(size_t{2} * hota_thresholds);
  for (const auto& [ids, counts] : matches) {
    for (int i = 0; i < hota_thresholds; ++i) {
      tallies[i] += counts.at(i);
      tallies[hota_thresholds + i] += counts.at(i) * alignment.jaccard(ids, counts.at(i));
    }
  }
  return tallies;
}

HotaScores hota_scores(const double* tallies, double boxes) {
  HotaScores scores;
  for (int i = 0; i < hota_thresholds; ++i) {
    const double detection = tallies[i] / std::max(boxes - tallies[i], 1.0);
    const double association = tallies[hota_thresholds + i] / std::max(tallies[i], 1.0);
    scores.hota += std::sqrt(detection * association);
    scores.detection += detection;
    scores.association += association;
  }
  return {scores.hota / hota_thresholds, scores.detection / hota_thresholds, scores.association / hota_thresholds};
}

}  // namespace kinet
