#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/image.h>

#include <algorithm>
#include <string>

namespace kinet {

/// In pixels, with pixel centres at whole numbers.
struct Box {
  float left, top, right, bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
  bool operator==(const Box& other) const = default;
};

/// A box as exact as the benchmarks' tools have it, so that an overlap falls on the same side of a threshold.
struct ExactBox {
  double left, top, right, bottom;

  static ExactBox of(const Box& box) { return {box.left, box.top, box.right, box.bottom}; }
  /// Grows it to hold a point.
  void include(double x, double y) {
    *this = {std::min(left, x), std::min(top, y), std::max(right, x), std::max(bottom, y)};
  }
  Box rounded() const {
    return {static_cast<float>(left), static_cast<float>(top), static_cast<float>(right), static_cast<float>(bottom)};
  }
};

/// One object in one frame.
struct Track {
  int id;        ///< From 1 in each video.
  int category;  ///< From 1.
  float score;
  Box box;                ///< It may reach outside the frame.
  bool coasting = false;  ///< It was not found in this frame, and the box is where it was last seen.

  bool operator==(const Track& other) const = default;
};

/// The objects of each frame of a video.
using Tracks = std::vector<std::vector<Track>>;

enum class TrackFormat : uint8_t { json, mot, kitti };

/// Only KITTI's format has coasting tracks, and the names of the classes.
KINET_API std::string encode_tracks(const Tracks& tracks, TrackFormat format,
                                    const std::vector<std::string>& class_names = {});

/// Reads results or detections: MOTChallenge's, VisDrone's or KITTI's rows, or a table with a header. The list begins
/// with frame 1, or with frame 0 if the rows are KITTI's or have one. All are of category 1.
KINET_API Tracks read_mot_tracks(const std::filesystem::path& path);

/// The frame in colour, with a box and an id for each track that is not coasting.
KINET_API Image draw_tracks(const Image& frame, const std::vector<Track>& tracks);

}  // namespace kinet
