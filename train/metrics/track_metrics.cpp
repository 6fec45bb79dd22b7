#include <kinet/train/metrics/assignment.h>
#include <kinet/train/metrics/track_metrics.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace kinet {
namespace {

struct FrameOverlaps {
  struct Pair {
    int object, track;  // Places in the two lists.
    double overlap;
  };

  std::vector<int64_t> objects, tracks;  // Their ids.
  std::vector<Pair> pairs;               // Those that overlap at all.
};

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

// For each threshold, the matches of a video and then the sum of their association scores. Those of several add up.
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

struct HotaScores {
  double hota = 0, detection = 0, association = 0;
};

// `boxes` counts the true and the predicted ones.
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

double shared_area(const Box& a, const Box& b) {
  const double width = double{std::min(a.right, b.right)} - std::max(a.left, b.left);
  const double height = double{std::min(a.bottom, b.bottom)} - std::max(a.top, b.top);
  return width > 0 && height > 0 ? width * height : 0;
}

// The places of the annotations and tracks whose boxes meet, by a sweep from left to right.
std::vector<std::pair<int, int>> meeting_boxes(const std::vector<Annotation>& annotations,
                                               const std::vector<Track>& tracks) {
  const auto box = [&](int side, int place) -> const Box& {
    return side == 0 ? annotations[place].box : tracks[place].box;
  };
  std::vector<std::tuple<float, int, int>> starts;
  for (const int side : {0, 1}) {
    for (int place = 0; place < (side == 0 ? std::ssize(annotations) : std::ssize(tracks)); ++place) {
      if (box(side, place).left < box(side, place).right) starts.emplace_back(box(side, place).left, side, place);
    }
  }
  std::sort(starts.begin(), starts.end());
  std::array<std::vector<int>, 2> open;
  std::vector<std::pair<int, int>> pairs;
  for (const auto& start : starts) {
    const int side = std::get<1>(start);
    const int place = std::get<2>(start);
    std::erase_if(open.at(1 - side), [&](int other) { return box(1 - side, other).right <= box(side, place).left; });
    for (const int other : open.at(1 - side)) {
      if (shared_area(box(side, place), box(1 - side, other)) > 0)
        pairs.emplace_back(side == 0 ? place : other, side == 0 ? other : place);
    }
    open.at(side).push_back(place);
  }
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

class Scorer {
 public:
  explicit Scorer(bool by_class) : by_class_(by_class) {}

  void add_frame(const std::vector<Annotation>& annotations, std::vector<Track> tracks) {
    std::vector<Annotation> objects;
    std::copy_if(annotations.begin(), annotations.end(), std::back_inserter(objects),
                 std::mem_fn(&Annotation::is_object));
    tracks = counted(tracks, annotations);
    tallies_[truths] += static_cast<double>(objects.size());
    tallies_[predictions] += static_cast<double>(tracks.size());

    FrameOverlaps& frame = overlaps_.emplace_back();
    for (const Annotation& object : objects) frame.objects.push_back(object.track);
    for (const Track& track : tracks) frame.tracks.push_back(track.id);
    std::vector<Edge> edges;
    std::set<Ids> close;  // A frame counts once for two ids, even if it has several boxes of one.
    for (const auto& [i, j] : meeting_boxes(objects, tracks)) {
      const double value = overlap(objects[i], tracks[j]);
      if (value > 0) frame.pairs.push_back({i, j, value});
      if (value < least_overlap) continue;
      edges.push_back(
          {i, j, static_cast<double>(objects.size()) + value});  // One more match is worth more than any overlap.
      close.emplace(objects[i].track, tracks[j].id);
    }
    for (const Ids& ids : close) ++together_[ids];
    match(frame, std::move(edges));
  }

  // Each object is paired with one track for the whole video.
  std::vector<double> finish() {
    std::map<int64_t, int> rows;
    std::map<int64_t, int> columns;
    std::vector<Edge> edges;
    for (const auto& [ids, frames] : together_) {
      edges.push_back({rows.emplace(ids.first, rows.size()).first->second,
                       columns.emplace(ids.second, columns.size()).first->second, static_cast<double>(frames)});
    }
    for (const int edge : best_matching(edges)) tallies_[identified] += edges[edge].gain;
    const std::vector<double> hota = tally_hota(overlaps_);
    std::copy(hota.begin(), hota.end(), tallies_.begin() + hota_tallies);
    return tallies_;
  }

 private:
  static constexpr double least_overlap = 0.5;

  void match(const FrameOverlaps& frame, std::vector<Edge> edges) {
    // An object keeps the track that it last had, for as long as they overlap.
    std::vector<bool> object_kept(frame.objects.size());
    std::vector<bool> track_kept(frame.tracks.size());
    const auto is_taken = [&](const Edge& edge) { return object_kept[edge.row] || track_kept[edge.column]; };
    for (const Edge& edge : edges) {
      const auto last = last_.find(frame.objects[edge.row]);
      if (is_taken(edge) || last == last_.end() || last->second != frame.tracks[edge.column]) continue;
      object_kept[edge.row] = track_kept[edge.column] = true;
      ++tallies_[matches];
    }
    std::erase_if(edges, is_taken);
    for (const int edge : best_matching(edges)) {
      const int64_t track = frame.tracks[edges[edge].column];
      int64_t& last = last_.emplace(frame.objects[edges[edge].row], track).first->second;
      ++tallies_[matches];
      tallies_[switches] += last != track ? 1 : 0;
      last = track;
    }
  }

  // Of two boxes that meet. 0 if they cannot match.
  double overlap(const Annotation& object, const Track& track) const {
    if (!object.is_object() || (by_class_ && object.label != track.category)) return 0;
    const double shared = shared_area(object.box, track.box);
    return shared / (shared_area(object.box, object.box) + shared_area(track.box, track.box) - shared);
  }

  std::vector<Track> counted(const std::vector<Track>& tracks, const std::vector<Annotation>& annotations) const {
    std::vector<bool> covered(tracks.size());
    std::vector<bool> matchable(tracks.size());
    for (const auto& [i, j] : meeting_boxes(annotations, tracks)) {
      const Track& track = tracks[j];
      if (overlap(annotations[i], track) >= least_overlap) matchable[j] = true;
      if (annotations[i].ignores(by_class_ ? track.category : 1) &&
          2 * shared_area(annotations[i].box, track.box) > track.box.area())
        covered[j] = true;
    }
    std::vector<Track> kept;
    for (size_t j = 0; j < tracks.size(); ++j) {
      if (!tracks[j].coasting && (!covered[j] || matchable[j])) kept.push_back(tracks[j]);
    }
    return kept;
  }

  bool by_class_;
  std::vector<double> tallies_ = std::vector<double>(tally_count);
  std::vector<FrameOverlaps> overlaps_;
  std::map<int64_t, int64_t> last_;
  std::map<Ids, int> together_;
};

}  // namespace

std::vector<double> tally_tracks(const Video& video, const Tracks& tracks, bool by_class) {
  Scorer scorer(by_class);
  for (size_t i = 0; i < video.frames.size(); ++i)
    scorer.add_frame(video.frames[i].truth.value_or(video.frames[i].annotations), tracks.at(i));
  return scorer.finish();
}

std::vector<double> track_scores(const std::vector<double>& tallies) {
  const auto share = [](double part, double whole) { return part / std::max(whole, 1.0); };
  const double errors = tallies[truths] + tallies[predictions] - 2 * tallies[matches] + tallies[switches];
  const HotaScores higher = hota_scores(&tallies[hota_tallies], tallies[truths] + tallies[predictions]);
  return {tallies[truths] > 0 ? 1 - errors / tallies[truths] : NAN,
          share(2 * tallies[identified], tallies[truths] + tallies[predictions]),
          share(tallies[matches], tallies[predictions]),
          share(tallies[matches], tallies[truths]),
          tallies[switches],
          higher.hota,
          higher.detection,
          higher.association};
}

}  // namespace kinet
