#pragma once

#include <kinet/data/formats/image.h>

#include <map>
#include <optional>

namespace kinet {

/// A positive fraction in its lowest terms.
struct Ratio {
  int64_t numerator = 1;
  int64_t denominator = 1;

  double value() const { return static_cast<double>(numerator) / static_cast<double>(denominator); }
  Ratio times(Ratio factor) const;
  bool operator==(const Ratio& other) const = default;
};

std::ostream& operator<<(std::ostream& out, Ratio ratio);

/// Reads "60", "30000/1001", "30000:1001" or "12.5", with terms under 2^31. 23.976, 29.97, 59.94 and 119.88 are NTSC's.
std::optional<Ratio> parse_ratio(std::string_view word);

/// Containers round times to a millisecond, so two that differ by less than this are the same.
constexpr double time_tolerance = 0.0005;

/// When a frame is shown, in seconds.
struct Moment {
  double time = 0;
  double duration = 0;
};

/// A frame is its planes, one after another, with alpha last. Samples of more than 8 bits are little-endian pairs of
/// bytes.
struct VideoFormat {
  enum Planes : uint8_t { yuv, grey, gbr };

  Size size;
  Ratio rate;  ///< Frames a second. If that varies, the usual rate.
  Planes planes = yuv;
  Size chroma{2, 2};  ///< The pixels that share a sample of U and V.
  int bits = 8;
  bool alpha = false;        ///< Never with `grey`.
  bool transparent = false;  ///< A frame is known to make use of its alpha.
  std::optional<Ratio> pixel_aspect;
  /// Colour tags, by FFmpeg's names. Empty if unknown.
  std::string range, matrix, primaries, transfer, chroma_location;
  /// What else holds for all the frames, such as HDR10's records or an ICC profile: FFmpeg's bytes, by its names in
  /// lower case.
  std::map<std::string, std::string> side_data;
  int plays = 0;  ///< How often an animation is played. 0 is for ever.

  int plane_count() const { return planes == grey ? 1 : alpha ? 4 : 3; }
  Size plane_size(int plane) const;
  int64_t row_bytes(int plane) const { return int64_t{plane_size(plane).width} * (bits > 8 ? 2 : 1); }
  int64_t frame_bytes() const;
  bool is_full_range() const { return range == "pc" || (planes != yuv && range != "tv"); }
  /// Players take an untagged video for BT.709 from 720 rows on.
  std::string assumed_matrix() const { return !matrix.empty() ? matrix : size.height >= 720 ? "bt709" : "smpte170m"; }
  /// Whether a frame's alpha, if it has any, is at its highest everywhere.
  bool is_opaque(const Tensor& frame) const;

  /// For a video of images like this one. It is RGB, unless it must be YUV without alpha.
  static VideoFormat of_images(const Image& image, Ratio rate, bool yuv_only);
};

}  // namespace kinet
