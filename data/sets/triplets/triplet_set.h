#pragma once

#include <kinet/core/base/random.h>
#include <kinet/data/formats/flow.h>
#include <kinet/data/formats/image.h>
#include <kinet/data/sets/decoded_cache.h>
#include <kinet/data/sets/hold_out.h>
#include <kinet/data/sets/source.h>

#include <array>
#include <functional>
#include <optional>

namespace kinet {

/// Two frames and the true one between them, all of one size.
struct Triplet {
  std::array<Image, 3> frames;  ///< In order of time.
  float time = 0.5F;            ///< Of the middle one.
  /// None, or the flows from the middle frame to the first and to the last.
  std::vector<FlowField> flows = {};
};

inline uint64_t decoded_bytes(const Triplet& triplet) {
  return decoded_bytes(triplet.frames[0]) + decoded_bytes(triplet.frames[1]) + decoded_bytes(triplet.frames[2]) +
         (triplet.flows.empty() ? 0 : 2 * decoded_bytes(triplet.flows[0]));
}

/// How IFRNet's authors score a benchmark.
struct Protocol {
  double scale = 1;
  Size zero_padded_to;  ///< At the right and the bottom.
  Size central_crop;
};

/// A registered set needs only its `size` and `read`, and `has_flows` and `any_time` where they are true.
struct KINET_API TripletSet {
  std::string name = {};
  std::string layout = {};  ///< In words, such as "Vimeo90K".
  int64_t size = 0;
  int group_size = 1;
  bool has_flows = false;
  bool is_synthetic = false;
  bool any_time = false;  ///< Not all of its true frames are in the middle.
  bool is_video = false;  ///< Its `files` are the videos' paths with a frame's number below them.
  bool is_published = false;
  Protocol protocol = {};

  /// The three frames' files, if they have any.
  std::function<std::vector<Path>(int64_t index)> files = nullptr;
  /// Many threads call it at once. Only synthetic training scenes depend on `random`.
  std::function<Triplet(int64_t index, Random random)> read = nullptr;
  FramesOf frames = nullptr;  ///< Null for synthetic scenes.

  std::string describe(int64_t index) const;
};

struct TripletFiles {
  std::array<Path, 3> frames;
  float time = 0.5F;
  std::vector<Path> flows = {};  ///< As in `Triplet`.
};

/// A set that reads these files.
KINET_API TripletSet triplets_from_files(std::vector<TripletFiles> triplets);

/// Only the commands have one, so that the library needs no codecs.
struct FootageReader {
  bool (*is_video)(const Path& file) = nullptr;
  bool (*is_animation)(const Path& file) = nullptr;  ///< It opens the file, and so is only for one that was named.
  TripletSet (*open)(const Path& place, const std::vector<Path>& videos) = nullptr;
};
FootageReader& footage_reader();

/// Whether a frame is its neighbour again, but for what compression does to a frame that has not changed. Such a
/// triplet has no middle frame to find.
bool has_repeated_frame(const Triplet& triplet);

/// Recognises the source's layout and lists its samples, reading no image. SNU-FILM gives a set per difficulty,
/// and the others one. Synthetic scenes are drawn at `scene_size`.
std::vector<TripletSet> open_triplets(const DataSource& source, Split split, Size scene_size);

/// The test split that comes with a source, if its layout has one apart from the samples that it trains on.
std::optional<DataSource> held_out_triplets(const DataSource& source);

/// The name of the source's layout, if it is a published one.
std::string triplet_layout_key(const DataSource& source);

/// Looks for a spread of the set's files, and reads one sample, by `check_samples`. Returns the size of its frames.
Size check_triplets(const TripletSet& set, bool tolerant);

}  // namespace kinet
