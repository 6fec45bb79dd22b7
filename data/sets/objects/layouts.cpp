// Which layout a source of boxes has, and which part of it is meant.
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/heatmap.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/data/sets/objects/sequences.h>
#include <kinet/data/synthetic/scene.h>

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
      video.may_go_on = false;
    } else if (has_option(source, "val_half")) {
      video.frames.erase(video.frames.begin(), middle);
    }
  }
  std::erase_if(set.videos, [](const Video& video) { return video.frames.empty(); });
  return set;
}

// The parts that a source may mean, of which the first that the set has is taken.
std::vector<std::string> wanted_parts(const DataSource& source, Split split) {
  for (const std::string& option : source.options) {
    if (!split_named(option).empty()) return {split_named(option)};
  }
  if (split == Split::train || !source.options.empty()) return {"train"};
  return {"val", "train", "test"};
}

template <auto find>
DatasetInfo<ObjectSet> sequences_with_parts(const char* name, const char* expected) {
  return {.name = name,
          .open =
              [](const DataSource& source, Split split) {
                for (const std::string& part : wanted_parts(source, split)) {
                  if (const auto found = find(source.path, part); !found.empty())
                    return halved(open_sequences(found), source, 1);
                }
                return ObjectSet();
              },
          .validation = "val",
          .options = {"train", "val", "test", "train_half", "val_half"},
          .recognise = [](const Path& root) { return !find(root, "train").empty() || !find(root, "val").empty(); },
          .expected = expected};
}

std::vector<Path> json_files(const DataSource& source, Split split) {
  std::vector<Path> files = find_json_labels(source.path, source.options);
  if (files.size() > 1 && source.options.empty()) {
    for (const char* word : split == Split::train ? std::vector{"train"} : std::vector{"val", "test"}) {
      if (auto named = find_json_labels(source.path, {word}); !named.empty()) return named;
    }
  }
  return files;
}

// Nothing if the source also has its labels as JSON. The parts may each be a set in a folder of its own.
LabelParts markup_parts(const Path& root) {
  for (const Path& file : find_json_labels(root, {})) {
    const MappedFile mapped(file);
    if (mapped.bytes().find("\"file_name\"") != std::string_view::npos ||
        mapped.bytes().find("\"original_width\"") != std::string_view::npos)
      return {};
  }
  for (const auto find : markup_formats()) {
    LabelParts parts = find(root);
    for (const Path& folder : parts.empty() && is_folder(root) ? subfolders_of(root) : std::vector<Path>()) {
      if (split_named(folder).empty()) continue;
      if (const LabelParts own = find(folder); !own.empty()) parts.emplace(split_named(folder), own.begin()->second);
    }
    if (!parts.empty()) return parts;
  }
  return {};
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
  if (const LabelParts parts = markup_parts(source.path); !parts.empty()) {
    require_options(source, {"train", "val", "valid", "test"});
    for (const std::string& part : wanted_parts(source, split)) {
      if (parts.contains(part)) return arrange(parts.at(part)());
    }
    if (source.options.empty() && parts.size() == 1) return arrange(parts.begin()->second());
    fail(source.path.string(), " has no part '", wanted_parts(source, split)[0], "'. Give it one, or name the part ",
         parts.begin()->first, ".");
  }
  const std::vector<Path> files = json_files(source, split);
  if (files.size() > 1)
    fail(source.path.string(), " has several annotation files: ", describe_files(files),
         ". Give one of them as the set.");
  return files.empty() ? ObjectSet() : arrange(read_json_labels(files[0]));
}

}  // namespace

template <>
std::deque<DatasetInfo<ObjectSet>> published_datasets() {
  return {{.name = "kitti",
           .open = [](const DataSource& source,
                      Split) { return halved(open_sequences(find_kitti_sequences(source.path)), source, 0); },
           .options = {"train", "train_half", "val_half"},
           .recognise = [](const Path& root) { return !find_kitti_sequences(root).empty(); },
           .expected = "KITTI's label_02/ and image_02/"},
          sequences_with_parts<find_mot_sequences>("mot", "MOT's SEQUENCE/img1/ and SEQUENCE/gt/gt.txt"),
          sequences_with_parts<find_visdrone_sequences>("visdrone", "VisDrone's sequences/ and annotations/")};
}

ObjectSet open_objects(const DataSource& source, Split split, Size scene_size) {
  ObjectSet set = open_layout(source, split, scene_size);
  set.name = source.label();
  if (!set.generate && (set.videos.empty() || set.classes.empty())) {
    std::string any = "labels in the layout of KITTI, MOTChallenge, VisDrone, COCO or Label Studio";
    any += markup_formats().empty()
               ? ". Only commands that were built with pugixml and yaml-cpp read those of YOLO, Pascal VOC and CVAT"
               : ", or YOLO's text files, or Pascal VOC's or CVAT's XML. docs/data.md shows each";
    if (!set.videos.empty())
      fail(source.path.string(), " has no boxes and names no classes. Check that its labels were exported.");
    refuse_empty("labelled videos for " + set.name, source, expected_contents<ObjectSet>(source, any));
  }
  return set;
}

std::string object_layout_key(const DataSource& source) {
  if (is_synthetic(source)) return "synthetic";
  if (std::string key = layout_key<ObjectSet>(source); !key.empty()) return key;
  const std::vector<Path> files = json_files(source, Split::train);
  return !files.empty() && files[0].stem().native().starts_with("instances_") ? "coco" : "custom";
}

std::optional<DataSource> held_out_objects(const DataSource& source) {
  if (has_option(source, "train_half")) return DataSource{source.name, source.path, {"val_half"}};
  const DataSource part{source.name, source.path, {"val"}};
  const bool trains = source.options.empty() || has_option(source, "train");
  if (is_synthetic(source)) return trains ? std::optional(part) : std::nullopt;
  if (find_dataset<ObjectSet>(source) != nullptr) {
    const std::optional<DataSource> own = validation_part<ObjectSet>(source);
    return own && !has_option(source, "val_half") && !open_layout(*own, Split::test, {}).videos.empty() ? own
                                                                                                        : std::nullopt;
  }
  if (const LabelParts parts = markup_parts(source.path); !parts.empty())
    return trains && parts.contains("train") && parts.contains("val") ? std::optional(part) : std::nullopt;
  const std::vector<Path> files = json_files(part, Split::test);
  return files.size() == 1 && files != json_files(source, Split::train) ? std::optional(part) : std::nullopt;
}

bool holds_object_labels(const Path& root) {
  if (find_dataset<ObjectSet>({.path = root}) != nullptr) return true;
  const std::vector<Path> files = find_json_labels(root, {});
  return std::any_of(files.begin(), files.end(), [&](const Path& file) {
    const std::string name = lower_case(file.parent_path().filename() / file.filename());
    return file == root || name.find("annotations") != std::string::npos || name.ends_with("/result.json");
  });
}

}  // namespace kinet
