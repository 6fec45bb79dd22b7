#pragma once

#include <kinet/data/files/limits.h>
#include <kinet/data/formats/image.h>

// The decoder and the encoder of each image format. image_codec.h chooses among them.
namespace kinet {

Image decode_png(std::string_view bytes);
std::string encode_png(const Image& image);

Image decode_jpeg(std::string_view bytes);
std::string encode_jpeg(const Image& rgb8);

Image decode_bmp(std::string_view bytes);
std::string encode_bmp(const Image& rgb8);

Image decode_pnm(std::string_view bytes);
std::string encode_pnm(const Image& image, bool grey);

[[noreturn]] inline void fail_as_truncated() { fail("the file is truncated. Copy or download it again."); }

[[noreturn]] inline void fail_to_decode(std::string_view why) {
  fail("it is damaged, or a variant that kinet cannot decode (", why, "). Save it again.");
}

/// Call it before allocating an image of the size that a file's header states.
inline void require_plausible_size(int64_t width, int64_t height, std::string_view file) {
  limits::require_image(width, height);
  constexpr int64_t most_pixels_per_byte = 8 * 1032;  // Of one bit each, at deflate's highest ratio.
  if (width * height > most_pixels_per_byte * std::ssize(file)) fail_as_truncated();
}

/// An unsigned number of `width` bytes, or 0 past the end.
size_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = true);

/// A chunk of a PNG file, whose type has four bytes, or a segment of a JPEG file's header, whose type has one.
struct Record {
  std::string_view type;
  std::string_view data;
};

/// Other formats have none.
std::vector<Record> records_of(std::string_view file);

/// The EXIF orientation of a JPEG or PNG file or of a bare EXIF block, from 1 to 8. It is 1 if there is none, or a
/// damaged one.
int exif_orientation(std::string_view file);

/// The image as it should be shown.
Image upright(Image stored, int orientation);

}  // namespace kinet
