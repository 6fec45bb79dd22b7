// Binary PPM and PGM.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/codecs.h>

#include <algorithm>
#include <cstring>

namespace kinet {
namespace {

// Takes the next number of a PNM header, and the one byte of white space after it.
int take_pnm_number(std::string_view& rest) {
  const auto skip_to = [&](size_t position) {
    if (position == std::string_view::npos) fail_as_truncated();
    rest.remove_prefix(position);
  };
  const char* blanks = " \t\r\n";
  for (skip_to(rest.find_first_not_of(blanks)); rest[0] == '#'; skip_to(rest.find_first_not_of(blanks))) {
    skip_to(rest.find_first_of("\r\n"));
  }
  const auto number = parse_number<int>(rest.substr(0, rest.find_first_of(blanks)));
  skip_to(rest.find_first_of(blanks));
  rest.remove_prefix(1);
  if (!number || *number < 1) fail("its PPM header is damaged. Save it again.");
  return *number;
}

}  // namespace

Image decode_pnm(std::string_view bytes) {
  const int channels = bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const int width = take_pnm_number(bytes);
  const int height = take_pnm_number(bytes);
  const int64_t maximum = take_pnm_number(bytes);
  if (maximum > 65535) fail("its PPM header is damaged. Save it again.");
  require_plausible_size(width, height, bytes);
  const int bytes_each = maximum > 255 ? 2 : 1;
  if (std::ssize(bytes) / bytes_each / channels / width < height) fail_as_truncated();
  Image image({width, height}, channels, 8 * bytes_each);
  if (maximum == 255) {
    std::memcpy(image.data(), bytes.data(), image.byte_count());
    return image;
  }
  const auto byte = [&](int64_t i) { return int64_t{static_cast<uint8_t>(bytes[i])}; };
  for (int64_t i = 0; i < int64_t{width} * height * channels; ++i) {
    int64_t level = bytes_each == 1 ? byte(i) : byte(2 * i) * 256 + byte(2 * i + 1);
    if (maximum != image.white()) level = (std::min(level, maximum) * image.white() + maximum / 2) / maximum;
    image.set_level(i, static_cast<int>(level));
  }
  return image;
}

std::string encode_pnm(const Image& image, bool grey) {
  if (grey && image.channels() > 2) fail("a PGM file cannot hold colours. Use .ppm or .png.");
  const Image rgb = to_rgb(image, image.bits());
  std::string out = text(grey ? "P5\n" : "P6\n", rgb.size().width, " ", rgb.size().height, "\n", rgb.white(), "\n");
  if (!grey && rgb.bits() == 8) return out.append(reinterpret_cast<const char*>(rgb.data()), rgb.byte_count());
  for (int64_t i = 0; i < int64_t{3} * rgb.size().width * rgb.size().height; i += grey ? 3 : 1) {
    if (rgb.bits() == 16) out += static_cast<char>(rgb.level(i) >> 8);
    out += static_cast<char>(rgb.level(i));
  }
  return out;
}

}  // namespace kinet
