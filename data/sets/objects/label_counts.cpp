// What a set of boxes holds, in words.
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/object_set.h>
#include <kinet/data/synthetic/scene.h>

#include <algorithm>
#include <numeric>

namespace kinet {
namespace {

struct LabelCounts {
  std::vector<int64_t> boxes;  // Of each class.
  std::map<std::string, int64_t> left_out;

  explicit LabelCounts(const ObjectSet& set) : boxes(set.classes.size()), left_out(set.left_out) {
    for (const Video& video : set.videos) {
      for (const AnnotatedFrame& frame : video.frames) {
        for (const Annotation& each : frame.annotations) count(each, frame);
      }
    }
  }

  void count(const Annotation& annotation, const AnnotatedFrame& frame) {
    if (annotation.label == Annotation::unused) {
      ++left_out["are of a class that is not trained on"];
    } else if (!annotation.is_object()) {
      if (!frame.truth)
        ++left_out["are crowds, difficult objects or other regions to ignore"];  // A table's reader gives its own
                                                                                 // reasons.
    } else if (annotation.box.width() <= 0 || annotation.box.height() <= 0) {
      ++left_out["have no area"];
    } else {
      ++boxes.at(annotation.label - 1);
    }
  }

  int64_t total() const { return std::accumulate(boxes.begin(), boxes.end(), int64_t{0}); }

  std::string what_is_left_out() const {
    std::string lines;
    for (const auto& [why, number] : left_out)
      lines += number > 0 ? text("\n  Left out of training: ", number, " that ", why, ".") : "";
    return lines;
  }
};

}  // namespace

void require_pictures(const ObjectSet& set) {
  for (const Video& video : set.videos) {
    if (!video.without_pictures.empty()) throw Error(video.without_pictures);
  }
}

void require_boxes(const ObjectSet& set, const DataSource& source) {
  if (const LabelCounts counts(set); !set.generate && counts.total() == 0)
    fail(source.path.string(), " has no boxes to train on. Check that its labels were exported.",
         counts.what_is_left_out());
}

void require_truth(const ObjectSet& set, const DataSource& source) {
  for (const Video& video : set.videos) {
    for (const AnnotatedFrame& frame : video.frames) {
      for (const ScoredBox& each : frame.scored()) {
        if (each.role == ScoredBox::object &&
            std::count(set.rules.unscored.begin(), set.rules.unscored.end(), each.label) == 0)
          return;
      }
    }
  }
  fail(source.path.string(), " has no boxes to score against, by the ", set.rules.name,
       " rules. Check that its labels were exported.", LabelCounts(set).what_is_left_out());
}

std::string describe_objects(const ObjectSet& set, std::optional<Size> frame_size) {
  const LabelCounts counts(set);
  std::vector<std::string> classes;
  classes.reserve(set.classes.size());
  for (size_t i = 0; i < set.classes.size(); ++i) classes.push_back(text(set.classes[i], " ", counts.boxes[i]));
  std::string lines =
      text(set.name, ": ", frame_places(set).size(), " frames of ", set.videos.size(), " videos, with ", counts.total(),
           " boxes of ", set.classes.size(), set.classes.size() == 1 ? " class (" : " classes (", set.layout,
           frame_size ? text(", ", *frame_size) : "", ")\n  Boxes: ", join(classes), ".", counts.what_is_left_out());
  for (const std::string& note : set.notes) lines += "\n  " + note;
  return lines;
}

std::string check_objects(const ObjectSet& set, bool tolerant) {
  if (set.generate) return text(set.name, ": ", scenes_per_epoch, " pairs (", set.layout, ")");
  std::vector<std::pair<const Video*, const AnnotatedFrame*>> frames;
  for (const Video& video : set.videos) {
    for (const AnnotatedFrame& frame : video.frames) frames.emplace_back(&video, &frame);
  }
  const auto files = [&](int64_t i) {
    return frames[i].first->draw ? std::vector<Path>() : std::vector<Path>{frames[i].second->file};
  };
  const auto read = [&](int64_t i) { return frames[i].first->load_image(*frames[i].second).size(); };
  return describe_objects(set, check_samples(set.name, std::ssize(frames), files, read, tolerant));
}

}  // namespace kinet
