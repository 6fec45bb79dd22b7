#include <kinet/data/formats/codecs.h>
#include <png.h>
#include <zlib.h>

#include <array>

namespace kinet {
namespace {

void ignore_png_warning(png_structp /*png*/, const char* /*message*/) {}

struct PngReader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* why) { fail_to_decode(why); }, ignore_png_warning);
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

struct PngWriter {
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* why) { fail("cannot encode the picture as PNG (", why, "). Use .ppm."); },
      ignore_png_warning);
  png_infop info = png_create_info_struct(png);

  ~PngWriter() { png_destroy_write_struct(&png, &info); }
};

}  // namespace

Image decode_png(std::string_view bytes) {
  const PngReader reader;
  const auto [png, info] = std::pair(reader.png, reader.info);
  if (info == nullptr) throw std::bad_alloc();
  std::string_view unread = bytes;
  png_set_read_fn(png, &unread, [](png_structp from, png_bytep to, size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(from));
    if (rest.copy(reinterpret_cast<char*>(to), count) < count) fail_as_truncated();
    rest.remove_prefix(count);
  });
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);             // Ours are lower, and have a better message.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // Skips text and colour profiles.
  png_read_info(png, info);
  const Size size{static_cast<int>(png_get_image_width(png, info)), static_cast<int>(png_get_image_height(png, info))};
  require_plausible_size(size.width, size.height, bytes);
  png_set_expand(png);  // Palettes, samples under 8 bits, and a transparent colour.
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  Image image(size, png_get_channels(png, info), png_get_bit_depth(png, info));
  for (int row = 0; row < passes * size.height; ++row)
    png_read_row(png, image.data() + image.byte_count() / size.height * (row % size.height), nullptr);
  png_read_end(png, nullptr);
  return image;
}

std::string encode_png(const Image& image) {
  const PngWriter writer;
  const auto [png, info] = std::pair(writer.png, writer.info);
  if (info == nullptr) throw std::bad_alloc();
  std::string out;
  const auto append = [](png_structp to, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(to))->append(reinterpret_cast<const char*>(bytes), count);
  };
  png_set_write_fn(png, &out, append, [](png_structp) {});
  static constexpr std::array types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  const auto [width, height] = image.size();
  png_set_IHDR(png, info, width, height, image.bits(), types.at(image.channels() - 1), PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // On photographs, trying each filter and searching for matches take far longer, for a few per cent at most.
  png_set_filter(png, PNG_FILTER_TYPE_DEFAULT, PNG_FILTER_PAETH);
  png_set_compression_strategy(png, Z_RLE);
  png_write_info(png, info);
  png_set_swap(png);
  for (int y = 0; y < height; ++y) png_write_row(png, image.data() + image.byte_count() / height * y);
  png_write_end(png, info);
  return out;
}

}  // namespace kinet
