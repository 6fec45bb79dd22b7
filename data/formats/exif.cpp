#include <kinet/data/formats/codecs.h>

#include <cstring>

namespace kinet {
namespace {

using namespace std::string_view_literals;

std::string_view find_exif(std::string_view file) {
  constexpr std::string_view mark = "Exif\0\0"sv;
  for (const auto& [type, data] : records_of(file)) {
    if (type == "eXIf") return data;
    if (type == "\xE1" && data.starts_with(mark)) return data.substr(mark.size());
  }
  return file.substr(file.starts_with(mark) ? mark.size() : 0);
}

}  // namespace

size_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian) {
  size_t value = 0;
  for (size_t i = 0; i < width && offset + width <= bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[offset + (big_endian ? i : width - 1 - i)]);
  }
  return value;
}

std::vector<Record> records_of(std::string_view file) {
  std::vector<Record> records;
  if (file.starts_with("\x89PNG")) {
    for (size_t at = 8; at + 8 <= file.size(); at += 12 + number_at(file, at, 4)) {
      records.push_back({file.substr(at + 4, 4), file.substr(at + 8, number_at(file, at, 4))});
      if (records.back().type == "IEND") break;
    }
  }
  if (!file.starts_with("\xFF\xD8")) return records;
  for (size_t at = 2; at + 4 <= file.size() && file[at] == '\xFF' && file[at + 1] != '\xDA';) {
    const size_t length = file[at + 1] == '\xFF' ? 1 : 2 + number_at(file, at + 2, 2);  // A marker may be padded.
    if (length >= 4) records.push_back({file.substr(at + 1, 1), file.substr(at + 4, length - 4)});
    at += length;
  }
  return records;
}

int exif_orientation(std::string_view file) {
  const std::string_view tiff = find_exif(file);
  if (!tiff.starts_with("MM") && !tiff.starts_with("II")) return 1;
  const auto number = [&](size_t offset, size_t width) { return number_at(tiff, offset, width, tiff[0] == 'M'); };
  const size_t directory = number(4, 4);
  for (size_t i = 0, entry = directory + 2; i < number(directory, 2); ++i, entry += 12) {
    if (number(entry, 2) != 0x0112) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == 4 ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Image upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  const auto [width, height] = stored.size();
  const bool turned = orientation > 4;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_below = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image shown(turned ? Size{height, width} : stored.size(), stored.channels(), stored.bits());
  const int64_t pixel = stored.channels() * stored.bits() / 8;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t across = from_right ? width - 1 - x : x;
      const int64_t down = from_below ? height - 1 - y : y;
      std::memcpy(shown.data() + (turned ? across * height + down : down * width + across) * pixel,
                  stored.data() + (y * width + x) * pixel, pixel);
    }
  }
  return shown;
}

}  // namespace kinet
