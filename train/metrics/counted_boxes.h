#pragma once

#include <kinet/data/sets/objects/object_set.h>

// Which boxes of a frame are scored, and which of them overlap.
namespace kinet {

/// Two boxes match from this overlap on. As in TrackEval, one that is a rounding error short still does.
constexpr double overlap_slack = std::numeric_limits<double>::epsilon();
constexpr double least_overlap = 0.5 - overlap_slack;

struct FrameBoxes {
  std::vector<ScoredBox> objects, tracks;
};

struct Overlap {
  int object, track;  ///< Places in the two lists.
  double iou;
};

/// The pairs whose boxes meet. The time follows the number of pairs that lie side by side, and not that of all.
std::vector<Overlap> overlaps_of(const FrameBoxes& frame);

/// Takes a frame's labels of every role, and leaves the objects and the tracks that count. First, tracks are matched
/// to all but the regions, and those of distractors are dropped. Then so are the unmatched ones that lie mostly in a
/// region or are too low.
void keep_counted(FrameBoxes& frame, const ScoringRules& rules);

}  // namespace kinet
