#include <kinet/core/base/error.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/sets/objects/object_set.h>

#include <algorithm>

namespace kinet {
namespace {

ObjectSet without_videos(const ObjectSet& set) {
  return {.name = set.name, .layout = set.layout, .classes = set.classes, .rules = set.rules};
}

}  // namespace

std::vector<ScoredBox> AnnotatedFrame::scored() const {
  if (truth) return *truth;
  std::vector<ScoredBox> boxes;
  for (const Annotation& each : annotations) {
    if (each.label == Annotation::unused) continue;
    boxes.push_back({ExactBox::of(each.box), each.track, std::abs(each.label),
                     each.is_object() ? ScoredBox::object : ScoredBox::region});
  }
  return boxes;
}

int Video::place_of(int number) const {
  const auto found = std::partition_point(frames.begin(), frames.end(),
                                          [&](const AnnotatedFrame& frame) { return frame.number < number; });
  return found == frames.end() || found->number != number ? -1 : static_cast<int>(found - frames.begin());
}

Image Video::load_image(const AnnotatedFrame& frame) const {
  Image image = draw ? draw(frame.number) : read_image(frame.file);
  const Size labelled = frame.labelled_size;
  if (labelled.width <= 0 || labelled == image.size()) return image;
  const char* cure = "Give the pictures as they were labelled, or scale the labels with them.";
  if (!draw && Size{labelled.height, labelled.width} == image.size()) {
    cure =
        exif_orientation(MappedFile(frame.file).bytes()) > 4
            ? "Its EXIF orientation rotates it, and the labels have its size from before that. If the boxes were drawn "
              "on the unrotated pixels, remove the tag, as `exiftool -Orientation= FILE` does. If they were drawn on "
              "the upright picture, swap the labels' width and height."
            : "It was rotated, or has lost its EXIF orientation. Give the pictures as they were labelled.";
  }
  fail(frame.file, " is ", image.size(), ", but its boxes were drawn on a picture of ", labelled, ". ", cure);
}

std::vector<std::pair<size_t, size_t>> frame_places(const ObjectSet& set) {
  std::vector<std::pair<size_t, size_t>> places;
  for (size_t video = 0; video < set.videos.size(); ++video) {
    for (size_t frame = 0; frame < set.videos[video].frames.size(); ++frame) places.emplace_back(video, frame);
  }
  return places;
}

ObjectSet subset(const ObjectSet& set, const Indices& frames) {
  ObjectSet part = without_videos(set);
  part.left_out = set.left_out;
  part.notes = set.notes;
  const std::vector<std::pair<size_t, size_t>> places = frame_places(set);
  for (size_t i = 0; i < frames.size(); ++i) {
    const auto [video, frame] = places.at(frames[i]);
    if (i == 0 || places[frames[i - 1]].first != video)
      part.videos.push_back({set.videos[video].name, {}, set.videos[video].draw});
    part.videos.back().frames.push_back(set.videos[video].frames[frame]);
  }
  return part;
}

ObjectSet held_out_subset(const ObjectSet& set, const Indices& held_frames, int64_t most_scored) {
  std::vector<Video> held = subset(set, held_frames).videos;
  ObjectSet scored = without_videos(set);
  scored.name += "-held-out";
  // A tracker is scored on stretches, so fewer videos are better than shorter ones.
  const int64_t length = std::max(most_scored / std::ssize(held), std::min<int64_t>(std::ssize(held[0].frames), 16));
  for (const int64_t i : spread_over(std::ssize(held), std::max<int64_t>(most_scored / length, 1))) {
    held[i].frames.resize(std::min<size_t>(held[i].frames.size(), length));
    scored.videos.push_back(std::move(held[i]));
  }
  return scored;
}

}  // namespace kinet
