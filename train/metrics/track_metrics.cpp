#include <kinet/core/base/error.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/train/metrics/assignment.h>
#include <kinet/train/metrics/counted_boxes.h>
#include <kinet/train/metrics/track_metrics.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

namespace kinet {
namespace {

/// A track that has overlapped an object.
struct Companion {
  int track = -1;
  int matched = 0;    ///< The frames in which they overlap enough.
  double shared = 0;  ///< The sum of their share of all the overlaps that either has in a frame.
};

// A flat hash table, since a crowd has tens of millions of overlaps to look up, and a node for each would not fit.
class Companions {
 public:
  Companion& operator[](int64_t track) {
    if (Companion& known = slot_of(track); known.track >= 0) return known;
    if (4 * ++count_ > 3 * slots_.size()) {
      for (const Companion& each : std::exchange(slots_, std::vector<Companion>(2 * slots_.size()))) {
        if (each.track >= 0) slot_of(each.track) = each;
      }
    }
    return slot_of(track) = {static_cast<int>(track)};
  }

  /// With the empty ones.
  const std::vector<Companion>& slots() const { return slots_; }

 private:
  Companion& slot_of(int64_t track) {
    for (size_t place = static_cast<uint64_t>(track) * 0x9E3779B97F4A7C15U >> 32;; ++place) {
      Companion& slot = slots_[place & (slots_.size() - 1)];
      if (slot.track == track || slot.track < 0) return slot;
    }
  }

  std::vector<Companion> slots_ = std::vector<Companion>(2);
  size_t count_ = 0;
};

// Scores one class of one video. A crowd has far more overlaps than boxes, so they are found twice and not kept.
class Scorer {
 public:
  void add_frame(FrameBoxes frame, const ScoringRules& rules) {
    keep_counted(frame, rules);
    objects_.renumber(frame.objects);
    tracks_.renumber(frame.tracks);
    tallies_[truths] += static_cast<double>(frame.objects.size());
    tallies_[predictions] += static_cast<double>(frame.tracks.size());
    if (!frame.objects.empty() && !frame.tracks.empty()) frames_.push_back(std::move(frame));
  }

  std::vector<double> finish() {
    histories_.resize(objects_.frames.size());
    for (size_t time = 0; time < frames_.size(); ++time) {
      const std::vector<Overlap> pairs = overlaps_of(frames_[time]);
      tally_clear(time, pairs);
      note_overlaps(frames_[time], pairs);
    }
    tally_hota();
    frames_.clear();
    tally_identities();
    return std::move(tallies_);
  }

 private:
  /// Numbers the ids from 0, and counts the frames of each.
  struct Identities {
    std::unordered_map<int64_t, int> numbers;
    std::vector<int> frames;

    void renumber(std::vector<ScoredBox>& boxes) {
      for (ScoredBox& box : boxes) {
        const auto next = static_cast<int>(frames.size());
        box.track = box.track < 0 ? next : numbers.try_emplace(box.track, next).first->second;
        if (box.track == next) frames.push_back(0);
        ++frames[box.track];
      }
    }
  };
  struct History {
    int64_t last_track = -1;
    size_t next_time = 0;  ///< The frame after its last match.
    Companions companions;
  };

  // An object keeps the track that it had in the frame before, for as long as they overlap.
  void tally_clear(size_t time, const std::vector<Overlap>& pairs) {
    const FrameBoxes& frame = frames_[time];
    std::vector<Edge> edges;
    for (const auto& [object, track, iou] : pairs) {
      const History& history = histories_[frame.objects[object].track];
      const bool goes_on = history.next_time == time && history.last_track == frame.tracks[track].track;
      if (iou >= least_overlap) edges.push_back({object, track, (goes_on ? 1000 : 0) + iou});
    }
    for (const int edge : best_matching(edges)) {
      History& history = histories_[frame.objects[edges[edge].row].track];
      const int64_t track = frame.tracks[edges[edge].column].track;
      ++tallies_[matches];
      tallies_[switches] += history.last_track >= 0 && history.last_track != track ? 1 : 0;
      history.last_track = track;
      history.next_time = time + 1;
    }
  }

  static std::vector<double> shares_of(const FrameBoxes& frame, const std::vector<Overlap>& pairs) {
    std::vector<double> of_object(frame.objects.size());
    std::vector<double> of_track(frame.tracks.size());
    for (const auto& [object, track, iou] : pairs) {
      of_object[object] += iou;
      of_track[track] += iou;
    }
    std::vector<double> shares;
    shares.reserve(pairs.size());
    for (const auto& [object, track, iou] : pairs) shares.push_back(iou / (of_object[object] + of_track[track] - iou));
    return shares;
  }

  // Such a pair needs no sum over frames, and boxes without identities make millions of them.
  bool meet_once(int64_t object, int64_t track) const {
    return objects_.frames[object] == 1 || tracks_.frames[track] == 1;
  }

  void note_overlaps(const FrameBoxes& frame, const std::vector<Overlap>& pairs) {
    const std::vector<double> shares = shares_of(frame, pairs);
    for (size_t i = 0; i < pairs.size(); ++i) {
      const int64_t object = frame.objects[pairs[i].object].track;
      const int64_t track = frame.tracks[pairs[i].track].track;
      const bool match = pairs[i].iou >= 0.5;
      if (!match && meet_once(object, track)) continue;
      Companion& both = histories_[object].companions[track];
      both.matched += match ? 1 : 0;
      both.shared += shares[i];
    }
  }

  // Each object is paired with one track for the whole video.
  void tally_identities() {
    std::vector<Edge> edges;
    for (int object = 0; object < std::ssize(histories_); ++object) {
      for (const Companion& each : histories_[object].companions.slots()) {
        if (each.matched > 0) edges.push_back({object, each.track, static_cast<double>(each.matched)});
      }
    }
    histories_.clear();
    for (const int edge : best_matching(edges)) tallies_[identified] += edges[edge].gain;
  }

  /// Frames in common, as a share of those in which either appears.
  double jaccard(int64_t object, int64_t track, double common) const {
    return common / std::max(objects_.frames[object] + tracks_.frames[track] - common, 1.0);
  }

  // For each threshold, the matches and then the sum of their association scores. Boxes are matched by their overlap,
  // times how well their ids go together over the whole video.
  void tally_hota() {
    std::vector<std::array<int, 3>> found;  // An object, a track, and the thresholds that their overlap reaches.
    for (const FrameBoxes& frame : frames_) {
      const std::vector<Overlap> pairs = overlaps_of(frame);
      const std::vector<double> shares = shares_of(frame, pairs);
      std::vector<Edge> edges;
      edges.reserve(pairs.size());
      for (const auto& [row, column, iou] : pairs) {
        const int64_t object = frame.objects[row].track;
        const int64_t track = frame.tracks[column].track;
        const double shared =
            meet_once(object, track) ? shares[edges.size()] : histories_[object].companions[track].shared;
        edges.push_back({row, column, jaccard(object, track, shared) * iou});
      }
      for (const int edge : best_matching(edges)) {
        int reached = 0;
        while (reached < hota_thresholds && pairs[edge].iou >= 0.05 + 0.05 * reached - overlap_slack) ++reached;
        found.push_back({static_cast<int>(frame.objects[pairs[edge].object].track),
                         static_cast<int>(frame.tracks[pairs[edge].track].track), reached});
      }
    }
    std::sort(found.begin(), found.end());
    for (auto from = found.begin(); from != found.end();) {
      const auto [object, track, fewest] = *from;
      const auto end = std::upper_bound(from, found.end(), std::array{object, track, hota_thresholds});
      for (int i = 0; i < hota_thresholds; ++i) {
        while (from != end && (*from)[2] <= i) ++from;
        const auto count = static_cast<double>(end - from);
        tallies_[hota_tallies + i] += count;
        tallies_[hota_tallies + hota_thresholds + i] += count * jaccard(object, track, count);
      }
      from = end;
    }
  }

  std::vector<double> tallies_ = std::vector<double>(tally_count);
  Identities objects_, tracks_;
  std::vector<FrameBoxes> frames_;  // Those with both objects and tracks. As in TrackEval, no other ends a match.
  std::vector<History> histories_;
};

// A frame's boxes by their label. Without `by_class` all have 0, and an object that is not scored is a distractor.
std::map<int, FrameBoxes> boxes_by_class(std::vector<ScoredBox> truth, std::span<const ScoredBox> tracks,
                                         const ScoringRules& rules, bool by_class) {
  const auto is_unscored = [&](int label) {
    return std::count(rules.unscored.begin(), rules.unscored.end(), label) > 0;
  };
  std::map<int, FrameBoxes> classes;
  for (const ScoredBox& track : tracks) classes[by_class ? track.label : 0].tracks.push_back(track);
  for (ScoredBox& box : truth) {
    if (is_unscored(box.label) && box.role == ScoredBox::object) box.role = ScoredBox::distractor;
    if (box.label > 0) classes[by_class ? box.label : 0].objects.push_back(box);
  }
  std::erase_if(classes, [&](const auto& entry) { return is_unscored(entry.first); });
  for (const ScoredBox& box : truth) {
    if (box.label != 0 || box.role != ScoredBox::region) continue;
    for (auto& entry : classes) entry.second.objects.push_back(box);
  }
  return classes;
}

struct IdentityCounts {
  int64_t objects = 0, lone = 0, repeated = 0;

  explicit IdentityCounts(const Video& video) {
    for (const AnnotatedFrame& frame : video.frames) count(frame.scored());
  }

  void count(const std::vector<ScoredBox>& boxes) {
    std::vector<std::pair<int64_t, int>> ids;
    for (const ScoredBox& box : boxes) {
      if (box.role != ScoredBox::object) continue;
      ++objects;
      if (box.track >= 0) ids.emplace_back(box.track, box.label);
      lone += box.track < 0 ? 1 : 0;
    }
    std::sort(ids.begin(), ids.end());
    repeated += ids.end() - std::unique(ids.begin(), ids.end());
  }

  bool are_usable() const { return repeated == 0 && (objects == 0 || lone < objects); }
};

// What the labels' identities do to the scores, if anything.
std::string identity_note(const ObjectSet& set) {
  int64_t lone = 0;
  for (const Video& video : set.videos) {
    const IdentityCounts counts(video);
    lone += counts.lone;
    if (counts.are_usable()) continue;
    return text("The labels ",
                counts.repeated > 0 ? "give two boxes of a frame one identity" : "have no identities (track ids)",
                ", as in ", Path(video.name).filename().string(), ", so ", without_identities, ".");
  }
  return lone == 0 ? "" : text(lone, " labelled boxes have no identity, so each counts as an object of one frame.");
}

}  // namespace

std::vector<double> tally_tracks(const ObjectSet& set, const Video& video, ScoredFrames results, bool by_class) {
  std::map<int, Scorer> scorers;
  bool has_tracks = false;
  bool has_ids = false;
  for (size_t i = 0; i < std::max(results.size(), video.frames.size()); ++i) {
    for (const ScoredBox& track : results.at(i)) {
      has_tracks = true;
      has_ids = has_ids || track.track >= 0;
    }
    std::vector<ScoredBox> truth = i < video.frames.size() ? video.frames[i].scored() : std::vector<ScoredBox>();
    for (auto& [label, frame] : boxes_by_class(std::move(truth), std::exchange(results[i], {}), set.rules, by_class))
      scorers[label].add_frame(std::move(frame), set.rules);
  }
  const bool lacks_ids = has_ids != has_tracks || !IdentityCounts(video).are_usable();
  std::vector<double> all(tally_count * (1 + set.classes.size()));
  for (auto& [label, scorer] : scorers) {
    std::vector<double> tallies = scorer.finish();
    tallies[anonymous] = lacks_ids && tallies[truths] + tallies[predictions] > 0 ? 1 : 0;
    for (size_t i = 0; i < tally_count; ++i) {
      all[i] += tallies[i];
      if (label > 0) all.at(label * size_t{tally_count} + i) = tallies[i];
    }
  }
  return all;
}

std::vector<double> track_scores(const std::vector<double>& tallies) {
  const auto share = [](double part, double whole) { return part / std::max(whole, 1.0); };
  const auto if_identified = [&](double score) { return tallies[anonymous] > 0 ? NAN : score; };
  const double boxes = tallies[truths] + tallies[predictions];
  const double errors = boxes - 2 * tallies[matches] + (tallies[anonymous] > 0 ? 0 : tallies[switches]);
  double hota = 0;
  double detection = 0;
  double association = 0;
  for (int i = 0; i < hota_thresholds; ++i) {
    const double matched = tallies[hota_tallies + i];
    const double detected = share(matched, boxes - matched);
    const double associated = share(tallies[hota_tallies + hota_thresholds + i], matched);
    hota += std::sqrt(detected * associated);
    detection += detected;
    association += associated;
  }
  return {tallies[truths] > 0 ? 1 - errors / tallies[truths] : NAN,
          if_identified(share(2 * tallies[identified], boxes)),
          share(tallies[matches], tallies[predictions]),
          share(tallies[matches], tallies[truths]),
          if_identified(tallies[switches]),
          if_identified(hota / hota_thresholds),
          detection / hota_thresholds,
          if_identified(association / hota_thresholds)};
}

Benchmark tracking_benchmark(const ObjectSet& set) {
  Benchmark benchmark{.name = set.name,
                      .size = std::ssize(set.videos),
                      .metrics = {"mota", "idf1", "precision", "recall", "switches", "hota", "deta", "assa"},
                      .tallies = tally_count,
                      .from_tallies = track_scores,
                      .classes = set.classes,
                      .rules = set.rules.name};
  for (const int label : set.rules.unscored)
    benchmark.notes.push_back(
        text("The ", set.rules.name, " rules do not score the class ", set.classes.at(label - 1), "."));
  if (std::string note = identity_note(set); !note.empty()) benchmark.notes.push_back(std::move(note));
  return benchmark;
}

}  // namespace kinet
