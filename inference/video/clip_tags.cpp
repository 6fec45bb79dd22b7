#include <kinet/core/base/parse.h>
#include <kinet/inference/video/clip_tags.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr const char* profile_key = "icc profile";

// FFmpeg's names, in the order of the codes of ITU-T H.273.
const std::vector<std::string> primaries_names =
    split(",bt709,,,bt470m,bt470bg,smpte170m,smpte240m,film,bt2020,smpte428,smpte431,smpte432", ',');
const std::vector<std::string> transfer_names = split(
    ",bt709,,,bt470m,bt470bg,smpte170m,smpte240m,linear,log100,log316,iec61966-2-4,bt1361e,iec61966-2-1,bt2020-10,"
    "bt2020-12,smpte2084,smpte428,arib-std-b67",
    ',');

// As `VideoReader::metadata` names the colours that a viewer would not assume.
std::set<std::string> colour_names(const VideoFormat& format) {
  std::set<std::string> names;
  if (format.transfer == "smpte2084" || format.transfer == "arib-std-b67")
    names.insert("HDR transfer " + format.transfer);
  if (std::count(primaries_names.begin() + 8, primaries_names.end(), format.primaries) > 0)
    names.insert("colour primaries " + format.primaries);
  return names;
}

}  // namespace

// The pixel aspect ratio is only named: viewers ignore that of a picture, and FFmpeg takes a PNG's upside down.
PictureTags picture_tags_of(const VideoFormat& format, const Metadata& metadata) {
  PictureTags tags;
  const auto code = [](const std::vector<std::string>& names, const std::string& name) {
    return static_cast<int>((std::find(names.begin(), names.end(), name) - names.begin()) % std::ssize(names));
  };
  tags.set_colours(code(primaries_names, format.primaries), code(transfer_names, format.transfer));
  if (format.side_data.contains(profile_key)) tags.lasting["iCCP"] = format.side_data.at(profile_key);
  if (std::abs(format.pixel_aspect.value_or(Ratio()).value() - 1) > 0.005) tags.others.insert("pixel aspect ratio");
  if (format.plays != 0) tags.others.insert("loop count");
  const std::set<std::string> colours = colour_names(format);
  for (const auto& [part, entries] : metadata) {
    if (part != "file" && part != "video") {
      tags.others.insert(part);
      continue;
    }
    for (const auto& entry : entries) {
      if (!colours.contains(entry.first) && lower_case(entry.first) != profile_key) tags.others.insert(entry.first);
    }
  }
  return tags;
}

void apply_tags(const PictureTags& tags, VideoFormat& format) {
  if (const auto profile = tags.lasting.find("iCCP");
      profile != tags.lasting.end() && is_profile_for(profile->second, format.planes == VideoFormat::grey))
    format.side_data[profile_key] = profile->second;
  const auto colours = tags.lasting.find("cICP");
  if (colours == tags.lasting.end() || colours->second.size() < 2) return;
  const auto name = [](const std::vector<std::string>& names, uint8_t code) {
    return code < names.size() ? names[code] : "";
  };
  format.primaries = name(primaries_names, colours->second[0]);
  format.transfer = name(transfer_names, colours->second[1]);
}

Metadata video_metadata_of(PictureTags tags) {
  VideoFormat format;
  apply_tags(tags, format);
  tags.lasting.erase("cICP");
  tags.others.merge(colour_names(format));
  Metadata metadata;
  for (const std::string& name : tags.names()) metadata["video"][name];
  return metadata;
}

}  // namespace kinet
