#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/image.h>

namespace kinet {

enum class ImageFormat : uint8_t { png, jpeg, ppm, pgm, bmp };

/// The format that `write_image` would use. Throws `UsageError` for an extension that it does not know.
ImageFormat image_format_for(const Path& path);

/// Whether the bytes begin as those of a format that `decode_image` decodes.
bool is_plain_image(std::string_view bytes);
/// Whether the bytes begin as a still image does, also in a format that `decode_image` only names.
bool is_still_image(std::string_view bytes);

/// The size that `read_image` gives. Of a PNG or a JPEG file, it reads only the header.
Size read_image_size(const Path& path);

/// `read_image` from memory. Its errors do not name a file.
Image decode_image(std::string_view bytes);
std::string encode_image(const Image& image, ImageFormat format);

/// Whether the name is that of an image that `decode_image` can decode.
bool has_image_extension(const Path& path);

/// The formats that are not plain. Only the commands have them, so that the library needs no further codecs.
struct OtherPictures {
  bool (*is_picture)(const Path& file) = nullptr;
  Image (*read)(const Path& file) = nullptr;
};
OtherPictures& other_pictures();

/// The images directly in a listed folder. Those of a further format join the others only if they are named alike.
std::vector<Path> images_of(const Listing& listing);
/// The images in `root` and in every folder under it.
std::vector<std::string> images_under(const Path& root);

}  // namespace kinet
