#pragma once

#include <kinet/core/base/random.h>
#include <kinet/data/formats/tracks.h>
#include <kinet/data/sets/source.h>

#include <kinet/data/sets/hold_out.h>
#include <climits>
#include <optional>

namespace kinet {

struct Annotation {
  static constexpr int unused = INT_MAX;

  Box box;
  /// For training. Above 0 a class; 0 a region to ignore; below 0 one to ignore for that class; or `unused`.
  int label;
  int64_t track;
  bool crowd = false;  ///< A region to ignore for its own class, which never shows in the previous heatmap.

  bool is_object() const { return label > 0 && label != unused && !crowd; }
  bool ignores(int category) const { return label == 0 || label == -category || (crowd && label == category); }
};

struct AnnotatedFrame {
  std::string file;  ///< Empty if the video draws its frames.
  int number;
  std::vector<Annotation> annotations;
  /// What a tracker is scored against, where that differs from what it is trained on.
  std::optional<std::vector<Annotation>> truth = {};
  Size labelled_size = {};  ///< Of the image that the boxes were drawn on, if the labels say.
};

struct KINET_API Video {
  std::string name;
  std::vector<AnnotatedFrame> frames;
  std::function<Image(int number)> draw = nullptr;  ///< In place of the frames' files.

  /// Reads or draws a frame's image. Throws if it is not of the size that was labelled.
  Image load_image(const AnnotatedFrame& frame) const;
};

/// Videos whose objects have boxes and identities. A registered set needs only its `classes` and `videos`.
struct ObjectSet {
  std::string name = {};
  std::string layout = {};  ///< In words.
  std::vector<std::string> classes;
  std::vector<Video> videos;
  /// Set in place of `videos` where there is a new one for each sample.
  std::function<Video(Random random)> generate = nullptr;
  std::map<std::string, int64_t> left_out = {};  ///< The boxes that are not trained on, by a clause that says why.
  bool is_benchmark = false;  ///< KITTI's or MOTChallenge's own, whose published scores are of cropped frames.
};

constexpr int most_synthetic_objects = 4;  ///< In a frame of the built-in scenes.

/// Recognises the source's layout and reads its labels, but no image. Synthetic scenes are made at `scene_size`.
ObjectSet open_objects(const DataSource& source, Split split, Size scene_size);

/// What recipes call the source's layout.
std::string object_layout_key(const DataSource& source);

/// The validation part that goes with a source, if it leaves that out.
std::optional<DataSource> held_out_objects(const DataSource& source);

/// Whether a folder or a file has one of the layouts.
bool holds_object_labels(const Path& root);

/// Each frame's video and its place in that video. A frame's index in a set is its index here.
std::vector<std::pair<size_t, size_t>> frame_places(const ObjectSet& set);
/// The set with these frames alone. They are indices into `frame_places`, and must rise.
ObjectSet subset(const ObjectSet& set, const Indices& frames);
/// Some stretches of the held-out frames, with about `most_scored` frames in all.
ObjectSet held_out_subset(const ObjectSet& set, const Indices& held_frames, int64_t most_scored);

/// A tracker's results for a video, with an entry for each frame. The file may number them from 1, or as the labels do.
Tracks read_results_for(const Video& video, const Path& file);

/// Throws if there is no box to train on.
void require_boxes(const ObjectSet& set, const DataSource& source);

/// Throws if there is no box to score a tracker against.
void require_truth(const ObjectSet& set, const DataSource& source);

/// Checks the set as `check_samples` does, and describes it for people.
std::string check_objects(const ObjectSet& set, bool tolerant);

}  // namespace kinet
