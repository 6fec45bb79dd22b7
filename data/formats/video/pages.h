#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/image.h>
#include <kinet/data/formats/picture_tags.h>

#include <memory>

// The pictures in the formats that only the commands read.
namespace kinet {

/// One picture as it is stored.
struct Page {
  Image image;
  /// If the samples are floats or do not fit 16 unsigned bits, they are here, and those of `image` are not set.
  std::vector<float> values = {};
  bool is_light = false;  ///< The values have white at 1, and are no measurements in a unit of their own.
  bool premultiplied = false;
  int orientation = 1;  ///< As in EXIF.
  PictureTags tags = {};
};

/// A file of one picture or more.
class Pages {
 public:
  virtual ~Pages() = default;

  /// For each page, the seconds for which it is shown, or 0 if the file does not tell.
  const std::vector<double>& durations() const { return durations_; }
  /// How often an animation is played. 0 is for ever.
  int plays() const { return plays_; }
  /// The next one. Call it only once for each page. Its errors do not name the file.
  virtual Page read() = 0;

 protected:
  std::vector<double> durations_;
  int plays_ = 0;
};

// These two are in pages/.
std::unique_ptr<Pages> open_tiff(const Path& path);
std::unique_ptr<Pages> open_webp(const Path& path);

enum class Content : uint8_t { other, picture, animation };

// These two are in ffmpeg/.
/// Whether FFmpeg takes the file that begins with `head` for one picture or for several.
Content content_by_ffmpeg(const Path& path, std::string_view head);
Page read_page_with_ffmpeg(const Path& path, std::string_view head);

}  // namespace kinet
