#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/picture_tags.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view jpeg_profile_mark = "ICC_PROFILE\0"sv;
constexpr double metres_in_an_inch = 0.0254;

const std::map<std::string, std::string>& lasting_chunks() {
  static const std::map<std::string, std::string> names{{"iCCP", "ICC profile"},     {"cICP", "colour tags"},
                                                        {"sRGB", "sRGB tag"},        {"gAMA", "gamma"},
                                                        {"cHRM", "chromaticities"},  {"mDCV", "HDR mastering display"},
                                                        {"cLLI", "HDR light level"}, {"pHYs", "resolution"}};
  return names;
}

std::string name_of_lasting(const std::string& type, std::string_view data) {
  if (type == "pHYs" && number_at(data, 0, 4) != number_at(data, 4, 4)) return "pixel aspect ratio";
  const size_t transfer = type == "cICP" ? number_at(data, 1, 1) : 0;
  return transfer == 16 ? "HDR tags (PQ)" : transfer == 18 ? "HDR tags (HLG)" : lasting_chunks().at(type);
}

std::string big_endian(uint64_t value, int width) {
  std::string bytes;
  for (int i = width - 1; i >= 0; --i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

// The text that a record begins with.
std::string label_of(std::string_view data) {
  data = data.substr(0, 40);
  return {data.begin(),
          std::find_if(data.begin(), data.end(), [](char letter) { return letter < ' ' || letter > '~'; })};
}

// Empty if it is damaged.
std::string inflated_profile(std::string_view chunk) {
  chunk.remove_prefix(std::min(chunk.find('\0') + 2, chunk.size()));
  for (uLongf room = 1 << 14; room <= 1 << 24; room *= 4) {
    std::string profile(room, '\0');
    uLongf size = room;
    const int status = uncompress(reinterpret_cast<Bytef*>(profile.data()), &size,
                                  reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    if (status != Z_BUF_ERROR) return profile.substr(0, status == Z_OK ? size : 0);
  }
  return "";
}

void read_png_chunk(const std::string& type, std::string_view data, PictureTags& tags) {
  if (type == "pHYs") {
    tags.set_resolution(static_cast<double>(number_at(data, 0, 4)), static_cast<double>(number_at(data, 4, 4)),
                        number_at(data, 8, 1) == 1);
  } else if (lasting_chunks().contains(type)) {
    tags.lasting[type] = type == "iCCP" ? inflated_profile(data) : std::string(data);
  } else if (type[0] >= 'a' && type != "tRNS" && !data.starts_with("Software")) {  // Those tell of the old file alone.
    tags.others.insert(type == "eXIf" ? "Exif" : label_of(type.ends_with("Xt") ? data : type));
  }
}

void read_jpeg_segment(uint8_t marker, std::string_view data, PictureTags& tags) {
  if (marker == 0xFE && !data.starts_with("Lavc")) tags.others.insert("comment");
  if (marker >> 4 != 0xE || data.starts_with("Adobe")) return;  // That one tells how the pixels are coded.
  if (data.starts_with(jpeg_profile_mark)) {
    tags.lasting["iCCP"] += data.substr(std::min(jpeg_profile_mark.size() + 2, data.size()));
  } else if (data.starts_with("JFIF\0"sv)) {
    const size_t unit = number_at(data, 7, 1);
    const double factor = unit == 1 ? 1 / metres_in_an_inch : unit == 2 ? 100 : 1;
    tags.set_resolution(factor * static_cast<double>(number_at(data, 8, 2)),
                        factor * static_cast<double>(number_at(data, 10, 2)), unit != 0);
  } else {
    const std::string label = label_of(data);
    tags.others.insert(label.starts_with("http://ns.adobe.com/x") ? "XMP"
                       : label.size() < 3                         ? text("APP", marker & 15)
                                                                  : label);
  }
}

bool add_to_png(std::string& file, const std::string& type, std::string data) {
  if (type == "iCCP") {
    if (!is_profile_for(data, (file[25] & 2) == 0)) return false;
    uLongf size = compressBound(data.size());
    std::string packed(size, '\0');
    if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(data.data()),
                 data.size()) != Z_OK)
      throw std::bad_alloc();
    data = std::string("ICC profile\0\0"sv) + packed.substr(0, size);
  }
  const std::string body = type + data;
  constexpr size_t end_of_header = 33;
  file.insert(end_of_header, big_endian(data.size(), 4) + body +
                                 big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()), 4));
  return true;
}

// The file begins with a JFIF segment.
bool add_to_jpeg(std::string& file, const std::string& type, std::string_view data) {
  if (type == "pHYs") {
    const size_t unit = number_at(data, 8, 1);
    const auto density = [&](size_t offset) {
      return std::llround(static_cast<double>(number_at(data, offset, 4)) * (unit == 1 ? metres_in_an_inch : 1));
    };
    if (std::min(density(0), density(4)) < 1 || std::max(density(0), density(4)) > UINT16_MAX) return false;
    file.replace(13, 5, big_endian(unit, 1) + big_endian(density(0), 2) + big_endian(density(4), 2));
    return true;
  }
  constexpr size_t end_of_jfif = 20;
  constexpr size_t most_bytes = 65519;
  const size_t parts = ceil_div(data.size(), most_bytes);
  if (type != "iCCP" || !is_profile_for(data, false) || parts > UINT8_MAX) return false;
  for (size_t part = parts; part > 0; --part) {
    const std::string body =
        text(jpeg_profile_mark, big_endian(part << 8 | parts, 2), data.substr((part - 1) * most_bytes, most_bytes));
    file.insert(end_of_jfif, text("\xFF\xE2", big_endian(body.size() + 2, 2), body));
  }
  return true;
}

}  // namespace

bool is_profile_for(std::string_view profile, bool grey) {
  return profile.size() > 128 && profile.substr(16, 4) == (grey ? "GRAY" : "RGB ");
}

std::set<std::string> PictureTags::names() const {
  std::set<std::string> all = others;
  for (const auto& [type, data] : lasting) all.insert(name_of_lasting(type, data));
  return all;
}

void PictureTags::note_later(const PictureTags& later) {
  others.insert(later.others.begin(), later.others.end());
  for (const auto& [type, data] : later.lasting) {
    if (!lasting.contains(type) || lasting.at(type) != data)
      others.insert(name_of_lasting(type, data) + " of a later picture");
  }
}

void PictureTags::set_resolution(double x, double y, bool per_metre) {
  if (x >= 1 && y >= 1 && std::max(x, y) <= INT32_MAX && (per_metre || x != y))
    lasting["pHYs"] =
        big_endian(std::llround(x), 4) + big_endian(std::llround(y), 4) + big_endian(per_metre ? 1 : 0, 1);
}

// The codes below 8 are those of ordinary video, and 1 is BT.709. Transfers from 11 to 15 are much the same as that.
void PictureTags::set_colours(int primaries, int transfer) {
  if (primaries < 8 && (transfer < 8 || (transfer >= 11 && transfer <= 15))) return;
  const auto known = [](int code) { return static_cast<char>(code < 4 ? 1 : code); };
  lasting["cICP"] = {known(primaries), known(transfer), 0, 1};  // RGB, with the full range.
}

PictureTags read_tags(std::string_view file) {
  PictureTags tags;
  for (const auto& [type, data] : records_of(file)) {
    if (type.size() == 4) read_png_chunk(std::string(type), data, tags);
    if (type.size() == 1) read_jpeg_segment(type[0], data, tags);
  }
  if (const auto found = tags.lasting.find("pHYs"); found != tags.lasting.end() && exif_orientation(file) > 4)
    std::rotate(found->second.begin(), found->second.begin() + 4, found->second.begin() + 8);
  return tags;
}

std::set<std::string> add_tags(std::string& file, const PictureTags& tags) {
  std::set<std::string> lost = tags.others;
  for (const auto& [type, data] : tags.lasting) {
    const bool kept = file.starts_with("\x89PNG") ? add_to_png(file, type, data)
                                                  : file.starts_with("\xFF\xD8") && add_to_jpeg(file, type, data);
    if (!kept) lost.insert(name_of_lasting(type, data));
  }
  return lost;
}

}  // namespace kinet
