// Uncompressed BMP: a palette of 1, 4 or 8 bits, or colours of 16, 24 or 32 bits.
#include <kinet/core/base/host_device.h>
#include <kinet/data/formats/codecs.h>

#include <array>
#include <bit>

namespace kinet {
namespace {

constexpr int bmp_file_header = 14;
constexpr int bmp_info_header = 40;  // OS/2's has 12 bytes, and later versions of Windows have more.

uint32_t little_endian(std::string_view bytes, uint64_t at, int width) {
  if (at + width > bytes.size()) fail_as_truncated();
  uint32_t value = 0;
  for (int i = width - 1; i >= 0; --i) value = value << 8 | static_cast<uint8_t>(bytes[at + i]);
  return value;
}

int64_t bmp_row_bytes(int64_t width, int bits) { return ceil_div<int64_t>(width * bits, 32) * 4; }

uint8_t masked_level(uint32_t pixel, uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  const uint64_t level = (pixel & mask) >> shift;
  const uint64_t top = mask >> shift;
  return static_cast<uint8_t>(top == 255 ? level : (level * 255 + top / 2) / top);
}

// Between a row of RGB and one of BMP's 24 bits, in either direction.
void swap_red_and_blue(const void* from, int64_t pixels, void* to) {
  const auto* source = static_cast<const uint8_t*>(from);
  for (int64_t i = 0; i < 3 * pixels; i += 3) {
    for (int c = 0; c < 3; ++c) static_cast<uint8_t*>(to)[i + c] = source[i + 2 - c];
  }
}

}  // namespace

Image decode_bmp(std::string_view bytes) {
  const auto field = [&](uint64_t at, int width = 4) { return little_endian(bytes, at, width); };
  const uint64_t header = field(bmp_file_header);
  const bool os2 = header == 12;
  const int64_t width = os2 ? field(18, 2) : int64_t{static_cast<int32_t>(field(18))};
  const int64_t signed_height =
      os2 ? field(20, 2) : int64_t{static_cast<int32_t>(field(22))};  // Negative from the top.
  const int64_t height = std::abs(signed_height);
  const auto bits = static_cast<int>(field(os2 ? 24 : 28, 2));
  const uint32_t compression = os2 ? 0 : field(30);
  const bool has_masks = compression == 3;
  if (compression != 0 && !has_masks) fail_to_decode("a compressed BMP");
  if (width < 1 || height < 1 || (!os2 && header < bmp_info_header) ||
      (bits != 24 && !std::has_single_bit(1U * bits)) || bits > 32) {
    fail_to_decode("a bad BMP header");
  }
  require_plausible_size(width, height, bytes);
  const int64_t first_row = field(10);
  const int64_t row_bytes = bmp_row_bytes(width, bits);
  if (first_row + (height - 1) * row_bytes + ceil_div<int64_t>(width * bits, 8) > std::ssize(bytes))
    fail_as_truncated();

  std::array<uint32_t, 4> masks{0xFF0000, 0xFF00, 0xFF, bits == 32 ? 0xFF000000 : 0};
  if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F, 0};
  if (has_masks) masks = {field(54), field(58), field(62), header > 52 ? field(66) : 0};
  const int channels = masks[3] != 0 ? 4 : 3;
  const int entry_bytes = os2 ? 3 : 4;
  Image image({static_cast<int>(width), static_cast<int>(height)}, channels);
  uint8_t* out = image.data();
  uint32_t any_alpha = 0;
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = first_row + row_bytes * (signed_height < 0 ? y : height - 1 - y);
    if (bits == 24 && !has_masks) {
      swap_red_and_blue(bytes.data() + row, width, out + 3 * width * y);
      continue;
    }
    for (int64_t bit = 0; bit < width * bits; bit += bits) {
      uint32_t pixel = field(row + bit / 8, ceil_div(bits, 8));
      if (bits <= 8)
        pixel = field(bmp_file_header + header + (pixel >> (8 - bits - bit % 8)) % (1U << bits) * entry_bytes, 3);
      for (int c = 0; c < channels; ++c) *out++ = masked_level(pixel, masks[c]);
      any_alpha |= pixel & masks[3];
    }
  }
  if (channels == 4 && any_alpha == 0) return to_rgb(image);  // Most programs leave the fourth byte at zero.
  return image;
}

std::string encode_bmp(const Image& rgb8) {
  const auto [width, height] = rgb8.size();
  const int64_t row_bytes = bmp_row_bytes(width, 24);
  constexpr int first_row = bmp_file_header + bmp_info_header;
  const int64_t size = first_row + height * row_bytes;
  if (size > UINT32_MAX) fail("a ", rgb8.size(), " picture is too large for BMP. Use .png.");
  std::string out = "BM";
  // The last is two fields of 16 bits: one plane, and 24 bits a pixel. The rest of the header is zero.
  for (const int64_t value :
       std::initializer_list<int64_t>{size, 0, first_row, bmp_info_header, width, height, 1 | 24 << 16}) {
    for (int i = 0; i < 4; ++i) out += static_cast<char>(value >> 8 * i);
  }
  out.resize(size);
  for (int64_t y = 0; y < height; ++y)
    swap_red_and_blue(rgb8.data() + 3 * y * width, width, out.data() + first_row + (height - 1 - y) * row_bytes);
  return out;
}

}  // namespace kinet
