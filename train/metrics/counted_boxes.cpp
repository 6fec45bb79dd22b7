#include <kinet/train/metrics/assignment.h>
#include <kinet/train/metrics/counted_boxes.h>

#include <algorithm>

namespace kinet {
namespace {

double area_of(const ExactBox& box) { return (box.right - box.left) * (box.bottom - box.top); }

double shared_area(const ExactBox& a, const ExactBox& b) {
  const double width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const double height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  return std::max(width, 0.0) * std::max(height, 0.0);
}

struct PlacedBox {
  ExactBox box;
  int place;
};

std::vector<PlacedBox> from_the_left(const std::vector<ScoredBox>& boxes) {
  std::vector<PlacedBox> sorted;
  sorted.reserve(boxes.size());
  for (int place = 0; place < std::ssize(boxes); ++place) {
    const ExactBox& box = boxes[place].box;
    if (box.left < box.right && box.top < box.bottom) sorted.push_back({box, place});
  }
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.box.left < b.box.left; });
  return sorted;
}

}  // namespace

// A sweep from left to right: each box meets those of the other list that begin within it.
std::vector<Overlap> overlaps_of(const FrameBoxes& frame) {
  const std::vector<PlacedBox> objects = from_the_left(frame.objects);
  const std::vector<PlacedBox> tracks = from_the_left(frame.tracks);
  std::vector<Overlap> pairs;
  const auto meet = [&](const PlacedBox& object, const PlacedBox& track) {
    const double shared = shared_area(object.box, track.box);
    if (shared > 0)
      pairs.push_back({object.place, track.place, shared / (area_of(object.box) + area_of(track.box) - shared)});
  };
  for (size_t i = 0, j = 0; i < objects.size() && j < tracks.size();) {
    if (objects[i].box.left <= tracks[j].box.left) {
      for (size_t k = j; k < tracks.size() && tracks[k].box.left < objects[i].box.right; ++k)
        meet(objects[i], tracks[k]);
      ++i;
    } else {
      for (size_t k = i; k < objects.size() && objects[k].box.left < tracks[j].box.right; ++k)
        meet(objects[k], tracks[j]);
      ++j;
    }
  }
  return pairs;
}

void keep_counted(FrameBoxes& frame, const ScoringRules& rules) {
  const auto is_other = [](const ScoredBox& box) { return box.role != ScoredBox::object; };
  if (rules.least_height == 0 && std::none_of(frame.objects.begin(), frame.objects.end(), is_other)) return;
  std::vector<bool> dropped;
  dropped.reserve(frame.tracks.size());
  for (const ScoredBox& track : frame.tracks)
    dropped.push_back(rules.least_height > 0 && track.box.bottom - track.box.top <= rules.least_height + overlap_slack);
  std::vector<Edge> edges;
  for (const auto& [object, track, iou] : overlaps_of(frame)) {
    const ExactBox& box = frame.tracks[track].box;
    if (frame.objects[object].role != ScoredBox::region) {
      if (iou >= least_overlap) edges.push_back({object, track, iou});
    } else if (shared_area(frame.objects[object].box, box) / area_of(box) > 0.5 + overlap_slack) {
      dropped[track] = true;
    }
  }
  for (const int edge : best_matching(edges))
    dropped[edges[edge].column] = frame.objects[edges[edge].row].role == ScoredBox::distractor;
  size_t kept = 0;
  for (size_t track = 0; track < dropped.size(); ++track) {
    if (!dropped[track]) frame.tracks[kept++] = frame.tracks[track];
  }
  frame.tracks.resize(kept);
  std::erase_if(frame.objects, is_other);
}

}  // namespace kinet
