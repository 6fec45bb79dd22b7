#include <kinet/core/base/error.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/heatmap.h>
#include <kinet/data/sets/objects/layouts.h>
#include <kinet/data/synthetic/scene.h>

#include <kinet/core/base/parse.h>
#include <algorithm>

namespace kinet {
namespace {

constexpr int frames_per_scene = 12;

// Shapes are apart in the middle of the video, and may cross before and after. Every shape whose centre is in view is
// an object, also while others hide it.
Video synthetic_video(Size size, const Random& random) {
  const auto side = static_cast<float>(std::max(size.width, size.height));
  const double shorter = std::min(size.width, size.height) / side;
  const auto scene =
      std::make_shared<Scene>(size, random, 0.03F * static_cast<float>(std::min(size.width, size.height)),
                              Shapes{2, most_synthetic_objects, 0.1 * shorter, 0.22 * shorter, 0.6F, true});
  const auto time = [](int number) { return static_cast<float>(number) - frames_per_scene / 2.0F; };
  Video video{.draw = [scene, time](int number) { return scene->draw(time(number)); }};
  const Heatmap view{nullptr, size};
  for (int number = 1; number <= frames_per_scene; ++number) {
    AnnotatedFrame& frame = video.frames.emplace_back(AnnotatedFrame{.number = number});
    int track = 0;
    for (const Box& box : scene->boxes(time(number))) {
      const Box centre{centre_x(box), centre_y(box), centre_x(box), centre_y(box)};
      ++track;
      if (view.clip(centre) == centre) frame.annotations.push_back({view.clip(box), 1, track});
    }
  }
  return video;
}

constexpr const char* kitti_contents = "KITTI's label_02/ and image_02/";
constexpr const char* mot_contents = "MOT's SEQUENCE/img1/ and SEQUENCE/gt/gt.txt";

ObjectSet synthetic_objects(const DataSource& source, Split split, Size size) {
  require_options(source, {"train", "val", "test"});
  ObjectSet set{.layout = "built-in scenes", .classes = {"shape"}};
  if (is_for_training(source, split)) {
    set.generate = [size](Random random) { return synthetic_video(size, random); };
    return set;
  }
  for (int i = 0; i < test_scenes; ++i)
    set.videos.emplace_back(synthetic_video(size, Random("test scene", i))).name = text("scene ", i);
  return set;
}

// CenterTrack's halves, of which the first has `more` frames.
ObjectSet halved(ObjectSet set, const DataSource& source, size_t more) {
  for (Video& video : set.videos) {
    const auto middle = video.frames.begin() + static_cast<ptrdiff_t>(video.frames.size() / 2 + more);
    if (has_option(source, "train_half")) {
      video.frames.erase(middle, video.frames.end());
    } else if (has_option(source, "val_half")) {
      video.frames.erase(video.frames.begin(), middle);
    }
  }
  std::erase_if(set.videos, [](const Video& video) { return video.frames.empty(); });
  return set;
}

std::vector<Path> coco_files(const DataSource& source, Split split) {
  std::vector<Path> files = find_coco_files(source.path, source.options);
  if (files.size() > 1 && source.options.empty()) {
    for (const char* word : split == Split::train ? std::vector{"train"} : std::vector{"val", "test"}) {
      if (auto named = find_coco_files(source.path, {word}); !named.empty()) return named;
    }
  }
  return files;
}

// A label picks a channel of the heatmap.
void require_known_classes(const ObjectSet& set, const DataSource& source) {
  for (const Video& video : set.videos) {
    for (const AnnotatedFrame& frame : video.frames) {
      for (const Annotation& each : frame.annotations) {
        if (each.label == Annotation::unused || std::abs(int64_t{each.label}) <= std::ssize(set.classes)) continue;
        fail("frame ", frame.number, " of ", video.name, " in ", source.label(), " has the label ", each.label,
             ", but the set names ", set.classes.size(), " classes. Number them from 1.");
      }
    }
  }
}

ObjectSet open_layout(const DataSource& source, Split split, Size scene_size) {
  if (is_synthetic(source)) return synthetic_objects(source, split, scene_size);
  if (const DatasetInfo<ObjectSet>* info = find_dataset<ObjectSet>(source)) {
    ObjectSet set = open_dataset(*info, source, split);
    require_known_classes(set, source);
    return set;
  }
  require_present(source);
  const std::vector<Path> files = coco_files(source, split);
  if (files.size() > 1)
    fail(source.path.string(), " has several annotation files: ", describe_files(files),
         ". Give one of them as the set.");
  return files.empty() ? ObjectSet() : open_coco(files[0]);
}

}  // namespace

// A MOT set with a folder for validation has more options than one without.
template <>
std::deque<DatasetInfo<ObjectSet>> published_datasets() {
  const std::vector<std::string> halves{"train", "train_half", "val_half"};
  const auto part_of = [](const DataSource& source, Split split) {
    if (has_option(source, "test")) return "test";
    return has_option(source, "val") || (source.options.empty() && split == Split::test) ? "val" : "";
  };
  return {{.name = "kitti",
           .open = [](const DataSource& source, Split) { return halved(open_kitti_tracking(source.path), source, 0); },
           .options = halves,
           .recognise = [](const Path& root) { return !find_kitti_labels(root).empty(); },
           .expected = kitti_contents},
          {.name = "mot",
           .open = [=](const DataSource& source,
                       Split split) { return halved(open_mot(source.path, part_of(source, split)), source, 1); },
           .validation = "val",
           .options = {"train", "val", "test", "train_half", "val_half"},
           .recognise = [](const Path& root) { return !find_mot_sequences(root, "val").empty(); },
           .expected = mot_contents},
          {.name = "mot",
           .open = [](const DataSource& source, Split) { return halved(open_mot(source.path, ""), source, 1); },
           .options = halves,
           .recognise = [](const Path& root) { return !find_mot_sequences(root).empty(); },
           .expected = mot_contents}};
}

ObjectSet open_objects(const DataSource& source, Split split, Size scene_size) {
  ObjectSet set = open_layout(source, split, scene_size);
  set.name = source.label();
  set.is_benchmark = set.layout.starts_with("KITTI") || (!set.videos.empty() && set.videos[0].name.starts_with("MOT"));
  if (!set.generate && (set.videos.empty() || set.classes.empty())) {
    const std::string any = text(kitti_contents, ", ", mot_contents,
                                 ", or a JSON file in COCO's or Label Studio's format. Export YOLO's, Pascal VOC's and "
                                 "CVAT's XML labels as COCO");
    refuse_empty("labelled videos for " + set.name, source, expected_contents<ObjectSet>(source, any));
  }
  return set;
}

std::string object_layout_key(const DataSource& source) {
  if (is_synthetic(source)) return "synthetic";
  if (std::string key = layout_key<ObjectSet>(source); !key.empty()) return key;
  const std::vector<Path> files = coco_files(source, Split::train);
  return !files.empty() && files[0].stem().native().starts_with("instances_") ? "coco" : "custom";
}

std::optional<DataSource> held_out_objects(const DataSource& source) {
  if (has_option(source, "train_half")) return DataSource{source.name, source.path, {"val_half"}};
  const DataSource part{source.name, source.path, {"val"}};
  if (is_synthetic(source))
    return source.options.empty() || has_option(source, "train") ? std::optional(part) : std::nullopt;
  if (find_dataset<ObjectSet>(source) != nullptr)
    return has_option(source, "val_half") ? std::nullopt : validation_part<ObjectSet>(source);
  const std::vector<Path> files = coco_files(part, Split::test);
  return files.size() == 1 && files != coco_files(source, Split::train) ? std::optional(part) : std::nullopt;
}

bool holds_object_labels(const Path& root) {
  if (find_dataset<ObjectSet>({.path = root}) != nullptr) return true;
  const std::vector<Path> files = find_coco_files(root, {});
  return std::any_of(files.begin(), files.end(), [&](const Path& file) {
    const std::string name = lower_case(file.parent_path().filename() / file.filename());
    return file == root || name.find("annotations") != std::string::npos || name.ends_with("/result.json");
  });
}

Image Video::load_image(const AnnotatedFrame& frame) const {
  Image image = draw ? draw(frame.number) : read_image(frame.file);
  if (frame.labelled_size.width <= 0 || frame.labelled_size == image.size()) return image;
  fail(frame.file, " is ", image.size(), ", but its boxes were drawn on a picture of ", frame.labelled_size,
       ". Give the pictures as they were labelled, or scale the labels with them.");
}

std::vector<std::pair<size_t, size_t>> frame_places(const ObjectSet& set) {
  std::vector<std::pair<size_t, size_t>> places;
  for (size_t video = 0; video < set.videos.size(); ++video) {
    for (size_t frame = 0; frame < set.videos[video].frames.size(); ++frame) places.emplace_back(video, frame);
  }
  return places;
}

ObjectSet subset(const ObjectSet& set, const Indices& frames) {
  ObjectSet part{.name = set.name, .layout = set.layout, .classes = set.classes, .left_out = set.left_out};
  const std::vector<std::pair<size_t, size_t>> places = frame_places(set);
  for (size_t i = 0; i < frames.size(); ++i) {
    const auto [video, frame] = places.at(frames[i]);
    if (i == 0 || places[frames[i - 1]].first != video) part.videos.push_back({set.videos[video].name});
    part.videos.back().frames.push_back(set.videos[video].frames[frame]);
  }
  return part;
}

ObjectSet held_out_subset(const ObjectSet& set, const Indices& held_frames, int64_t most_scored) {
  std::vector<Video> held = subset(set, held_frames).videos;
  ObjectSet scored{.name = set.name + "-held-out", .layout = set.layout, .classes = set.classes};
  // A tracker is scored on stretches, so fewer videos are better than shorter ones.
  const int64_t length = std::max(most_scored / std::ssize(held), std::min<int64_t>(std::ssize(held[0].frames), 16));
  for (const int64_t i : spread_over(std::ssize(held), std::max<int64_t>(most_scored / length, 1))) {
    held[i].frames.resize(std::min<size_t>(held[i].frames.size(), length));
    scored.videos.push_back(std::move(held[i]));
  }
  return scored;
}

}  // namespace kinet
