#include <kinet/data/files/output.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/image_codec.h>

#include <algorithm>
#include <array>

namespace kinet {

using namespace std::string_view_literals;

bool is_plain_image(std::string_view bytes) {
  static constexpr std::array marks{"P5"sv, "P6"sv, "\x89PNG"sv, "\xFF\xD8"sv, "BM"sv};
  return std::any_of(marks.begin(), marks.end(), [&](std::string_view mark) { return bytes.starts_with(mark); });
}

bool is_still_image(std::string_view bytes) {
  static constexpr std::array brands{"heic"sv, "mif1"sv, "avif"sv};
  const std::string_view brand = bytes.substr(std::min<size_t>(bytes.size(), 8), 4);
  return is_plain_image(bytes) || std::find(brands.begin(), brands.end(), brand) != brands.end();
}

Image decode_image(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty. Copy or download it again.");
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return decode_pnm(bytes);
  if (bytes.starts_with("\x89PNG")) return upright(decode_png(bytes), exif_orientation(bytes));
  if (bytes.starts_with("\xFF\xD8")) return upright(decode_jpeg(bytes), exif_orientation(bytes));
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  struct Signature {
    size_t offset;
    std::string_view mark;
    const char* format;
  };
  static constexpr std::array<Signature, 5> others{{{8, "WEBP", "WebP"},
                                                    {0, "II*\0"sv, "TIFF"},
                                                    {0, "MM\0*"sv, "TIFF"},
                                                    {0, "GIF8", "GIF"},
                                                    {4, "ftyp", "HEIF, AVIF or MP4"}}};
  for (const auto& [offset, mark, format] : others) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(mark)) {
      fail("it is ", format, ", which kinet does not read here. Convert it to PNG.");
    }
  }
  fail("it is not a picture. Give a PNG, JPEG, BMP or binary PPM file.");
}

Image read_image(const Path& path) {
  const std::string bytes = read_file(path);
  if (!is_plain_image(bytes) && other_pictures().read != nullptr && std::filesystem::is_regular_file(path))
    return other_pictures().read(path);
  return naming_file(path, [&] { return decode_image(bytes); });
}

Size read_image_size(const Path& path) {
  const MappedFile file(path);
  for (const auto& [type, data] : records_of(file.bytes())) {
    const bool starts_frame = type.size() == 1 && (type[0] & 0xFC) == 0xC0;
    if (type != "IHDR" && !starts_frame) continue;
    const size_t width = starts_frame ? number_at(data, 3, 2) : number_at(data, 0, 4);
    const size_t height = starts_frame ? number_at(data, 1, 2) : number_at(data, 4, 4);
    if (std::min(width, height) == 0 || std::max(width, height) > limits::side) break;
    const Size stored{static_cast<int>(width), static_cast<int>(height)};
    return exif_orientation(file.bytes()) > 4 ? Size{stored.height, stored.width} : stored;
  }
  return read_image(path).size();
}

bool has_image_extension(const Path& path) {
  static constexpr std::array known{".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".pnm"};
  return std::find(known.begin(), known.end(), extension_of(path)) != known.end();
}

ImageFormat image_format_for(const Path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".png") return ImageFormat::png;
  if (extension == ".jpg" || extension == ".jpeg") return ImageFormat::jpeg;
  if (extension == ".ppm") return ImageFormat::ppm;
  if (extension == ".pgm") return ImageFormat::pgm;
  if (extension == ".bmp") return ImageFormat::bmp;
  fail<UsageError>("cannot write ", path.string(), ": its extension names no format. Use .png, .jpg, .ppm or .bmp.");
}

std::string encode_image(const Image& image, ImageFormat format) {
  if (image.byte_count() == 0) fail("cannot write a picture that holds nothing");
  if (format == ImageFormat::png) return encode_png(image);
  if (format == ImageFormat::ppm || format == ImageFormat::pgm) return encode_pnm(image, format == ImageFormat::pgm);
  return format == ImageFormat::bmp ? encode_bmp(to_rgb(image, 8)) : encode_jpeg(to_rgb(image, 8));
}

void write_image(const Path& path, const Image& image) {
  write_file(path, {encode_image(image, image_format_for(path))});
}

}  // namespace kinet
