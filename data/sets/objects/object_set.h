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
  int64_t track;       ///< If the labels give it no identity, a negative number that no other box of its video has.
  bool crowd = false;  ///< A region to ignore for its own class, which never shows in the previous heatmap.

  bool is_object() const { return label > 0 && label != unused && !crowd; }
  bool ignores(int category) const { return label == 0 || label == -category || (crowd && label == category); }
};

/// A box of the labels or of a tracker's results, as it is scored.
struct ScoredBox {
  enum Role : uint8_t {
    object,
    distractor,  ///< It may be missed, and a track that matches it is not counted.
    bystander,   ///< It may be missed, and a track that matches it is false.
    region       ///< A track that matches nothing and lies mostly inside it is not counted.
  };

  ExactBox box;
  int64_t track;
  int label;  ///< Its class. A region with 0 is for all of them, and any other box with 0 for none.
  Role role = object;
};
using ScoredFrames = std::vector<std::vector<ScoredBox>>;

/// What a benchmark prescribes beyond the role of each box.
struct ScoringRules {
  std::string name = "plain";
  std::vector<int> unscored = {};  ///< The labels of the classes that it does not score.
  double least_height = 0;         ///< A track that matches nothing is counted only if it is higher, or this is 0.
};

struct KINET_API AnnotatedFrame {
  std::string file;  ///< Empty if the video draws its frames.
  int number;
  std::vector<Annotation> annotations;
  /// What a tracker is scored against, where that differs from what it is trained on.
  std::optional<std::vector<ScoredBox>> truth = {};
  Size labelled_size = {};  ///< Of the image that the boxes were drawn on, if the labels say.

  /// The `truth`, or else what the annotations say.
  std::vector<ScoredBox> scored() const;
};

struct KINET_API Video {
  std::string name;
  std::vector<AnnotatedFrame> frames;               ///< In the order of their numbers.
  std::function<Image(int number)> draw = nullptr;  ///< In place of the frames' files.
  /// If not empty, the error for whatever needs its pictures. Results can be scored without them.
  std::string without_pictures = {};
  bool may_go_on = false;  ///< Nothing says its length, so its frames end with the last that has a label.

  /// The place among the frames of the one with this number, or -1.
  int place_of(int number) const;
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
  ScoringRules rules = {};
  std::map<int64_t, int> class_numbers = {};  ///< The label, or 0, for each number that the label files give a class.
  std::vector<std::string> notes = {};        ///< Sentences on how the labels were read.
};

constexpr int most_synthetic_objects = 4;  ///< In a frame of the built-in scenes.

/// Recognises the source's layout and reads its labels, but no image. Synthetic scenes are made at `scene_size`.
ObjectSet open_objects(const DataSource& source, Split split, Size scene_size);

/// What recipes call the source's layout.
std::string object_layout_key(const DataSource& source);

/// The validation part that goes with a source, if it leaves that out.
std::optional<DataSource> held_out_objects(const DataSource& source);

/// Whether a folder or a file is a registered set or has labels in JSON. Others may also be folders of frames.
bool holds_object_labels(const Path& root);

/// Each frame's video and its place in that video. A frame's index in a set is its index here.
std::vector<std::pair<size_t, size_t>> frame_places(const ObjectSet& set);
/// The set with these frames alone. They are indices into `frame_places`, and must rise.
ObjectSet subset(const ObjectSet& set, const Indices& frames);
/// Some stretches of the held-out frames, with about `most_scored` frames in all.
ObjectSet held_out_subset(const ObjectSet& set, const Indices& held_frames, int64_t most_scored);

/// Throws if a video's pictures are missing, or do not go with its labels.
void require_pictures(const ObjectSet& set);

/// Throws if there is no box to train on.
void require_boxes(const ObjectSet& set, const DataSource& source);

/// Throws if there is no box to score a tracker against.
void require_truth(const ObjectSet& set, const DataSource& source);

/// Describes the labels for people.
std::string describe_objects(const ObjectSet& set, std::optional<Size> frame_size = {});

/// Checks the set as `check_samples` does, and describes it for people.
std::string check_objects(const ObjectSet& set, bool tolerant);

}  // namespace kinet
