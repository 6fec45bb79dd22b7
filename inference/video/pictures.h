#pragma once

#include <kinet/data/formats/video/pages.h>
#include <kinet/data/formats/video/video.h>

// Any picture as a frame, and any file of several as a clip.
namespace kinet {

/// From now on, `read_image` and `images_of` know every format that the commands do. Call it before any thread starts.
void use_any_picture();

/// What a regular file holds. A damaged picture is still a picture.
Content content_of(const Path& file);

/// Whether it is a TIFF or WebP file, whose pages `open_clip` reads without FFmpeg.
bool has_pages(const Path& file);

/// Makes images of the pages of one sequence, so that a value gives the same level in all of them.
class PageLevels {
 public:
  /// `files` are all that the pages come from. They are read once more if the values have a unit of their own.
  PageLevels(std::vector<Path> files, Notice notice) : files_(std::move(files)), notice_(std::move(notice)) {}

  /// It is upright, and its alpha is not premultiplied.
  Image image_of(Page page);

 private:
  void measure();
  void quantise(Page& page);

  std::vector<Path> files_;
  Notice notice_;
  bool measured_ = false;
  bool clipped_ = false;
  double black_ = 0;
  double white_ = 1;
};

/// Throws if the file holds several pictures.
Page read_page(const Path& file);

/// `open_video`, which also takes a file that `has_pages`.
std::unique_ptr<VideoReader> open_clip(const Path& path, const VideoDecoding& decoding = {});

}  // namespace kinet
