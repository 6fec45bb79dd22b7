#include <kinet/core/base/parse.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>

#include <algorithm>

namespace kinet::libav {
namespace {

// Whether a tag or a kind of side data is only about how the input was stored, or has been applied to the pixels.
bool is_spent(const std::string& name) {
  static const std::vector<std::string> starts = split(
      "encoder,software,duration,bps,number_of_,_statistics,variant_bitrate,major_brand,minor_version,"
      "compatible_brands,vendor_id,alpha_mode,rotate,display matrix,3x3 displaymatrix,frame cropping,palette,"
      "cpb properties,avpanscan,gop timecode,h.26[45] user data,film grain,lcevc,view id",
      ',');
  return std::any_of(starts.begin(), starts.end(),
                     [key = lower_case(name)](const std::string& start) { return key.starts_with(start); });
}

std::map<std::string, std::string> tags_in(const AVDictionary* all) {
  std::map<std::string, std::string> tags;
  for (const AVDictionaryEntry* tag = nullptr; (tag = av_dict_get(all, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    if (!is_spent(tag->key)) tags[tag->key] = tag->value;
  }
  return tags;
}

struct SideDataKind {
  AVPacketSideDataType in_stream;
  AVFrameSideDataType in_frame;
};

const std::map<std::string, SideDataKind>& lasting_kinds() {
  static const std::map<std::string, SideDataKind> kinds = [] {
    std::map<std::string, SideDataKind> found;
    for (int i = 0; i < AV_PKT_DATA_NB; ++i) {
      const auto in_stream = static_cast<AVPacketSideDataType>(i);
      const char* name = av_packet_side_data_name(in_stream);
      for (int j = 0; name != nullptr && !is_spent(name) && j < frame_side_data_kinds; ++j) {
        const auto in_frame = static_cast<AVFrameSideDataType>(j);
        const char* other = av_frame_side_data_name(in_frame);
        if (other != nullptr && lower_case(other) == lower_case(name)) found[lower_case(name)] = {in_stream, in_frame};
      }
    }
    return found;
  }();
  return kinds;
}

void add_name(std::map<std::string, std::string>& names, const char* name) {
  if (name != nullptr && !is_spent(name)) names[name];
}

// A decoder may be missing, and the container's word must then do.
Metadata read_metadata(const Path& path) {
  Input input(path);
  Metadata metadata = metadata_of(input);
  if (avcodec_find_decoder(input.video().codecpar->codec_id) == nullptr) return metadata;
  input.video().discard = AVDISCARD_DEFAULT;
  const Owned<AVCodecContext> decoder = open_decoder(input.video(), 1, nullptr);
  const Owned<AVFrame> frame = own(av_frame_alloc());
  avcodec_send_packet(decoder.get(), input.read().get());
  avcodec_send_packet(decoder.get(), nullptr);
  if (avcodec_receive_frame(decoder.get(), frame.get()) >= 0) add_metadata(metadata, *frame);
  return metadata;
}

// Containers rename tags, and move them between the file and its streams.
bool has_arrived(const Metadata& found, const std::string& part, const std::string& name, const std::string& value) {
  for (const auto& [other_part, entries] : found) {
    for (const auto& [other_name, other_value] : entries) {
      if ((other_part == part && lower_case(other_name) == lower_case(name)) ||
          (value.size() > 3 && other_value == value))
        return true;
    }
  }
  return false;
}

}  // namespace

void copy_tags(AVDictionary*& to, const AVDictionary* from) {
  for (const auto& [key, value] : tags_in(from)) {
    if (lower_case(key) != "timecode") av_dict_set(&to, key.c_str(), value.c_str(), 0);  // It counts the old frames.
  }
}

SideData lasting_side_data(const AVStream& stream, const AVFrame& first) {
  SideData all;
  for (const auto& [name, kind] : lasting_kinds()) {
    const std::string_view bytes = side_data(stream, kind.in_stream, first, kind.in_frame);
    if (!bytes.empty()) all[name] = bytes;
  }
  return all;
}

void attach(const SideData& side_data, AVStream& stream) {
  for (const auto& [name, bytes] : side_data) add_side_data(stream, lasting_kinds().at(name).in_stream, bytes);
}

void attach(const SideData& side_data, AVFrame& frame) {
  for (const auto& [name, bytes] : side_data) {
    const AVFrameSideData* added = av_frame_new_side_data(&frame, lasting_kinds().at(name).in_frame, bytes.size());
    if (added == nullptr) throw std::bad_alloc();
    std::copy(bytes.begin(), bytes.end(), added->data);
  }
}

std::string_view find_side_data(const SideData& side_data, AVPacketSideDataType type) {
  const auto found = side_data.find(lower_case(av_packet_side_data_name(type)));
  return found != side_data.end() ? found->second : std::string_view();
}

Metadata metadata_of(const Input& input) {
  Metadata metadata{{"file", tags_in(input.file().metadata)}};
  for (const AVStream* stream : input.streams()) {
    const AVMediaType type = stream->codecpar->codec_type;
    const bool is_video = stream == &input.video();
    if (!is_video && type != AVMEDIA_TYPE_AUDIO && type != AVMEDIA_TYPE_SUBTITLE) continue;
    std::map<std::string, std::string> tags = tags_in(stream->metadata);
    // QuickTime's files have these whether or not anyone has chosen them.
    std::erase_if(tags, [&](const auto& tag) {
      return lower_case(tag.first) == "handler_name" || (tag.first == "language" && (is_video || tag.second == "und"));
    });
    metadata[is_video ? "video" : type == AVMEDIA_TYPE_AUDIO ? "sound" : "subtitles"].merge(tags);
  }
  for (const AVPacketSideData& each : side_data(input.video()))
    add_name(metadata["video"], av_packet_side_data_name(each.type));
  const AVRational aspect = av_guess_sample_aspect_ratio(&input.file(), &input.video(), nullptr);
  if (aspect.num > 0 && std::abs(av_q2d(aspect) - 1) > 0.005) metadata["video"]["pixel aspect ratio"];
  return metadata;
}

// Colours that a viewer would assume anyway need no tag.
void add_metadata(Metadata& metadata, const AVFrame& frame) {
  std::map<std::string, std::string>& names = metadata["video"];
  for (const AVFrameSideData* each : std::span(frame.side_data, frame.nb_side_data))
    add_name(names, av_frame_side_data_name(each->type));
  if (av_frame_get_side_data(&frame, AV_FRAME_DATA_GOP_TIMECODE) == nullptr) names.merge(tags_in(frame.metadata));
  if (frame.color_trc == AVCOL_TRC_SMPTE2084 || frame.color_trc == AVCOL_TRC_ARIB_STD_B67)
    names[text("HDR transfer ", av_color_transfer_name(frame.color_trc))];
  if (frame.color_primaries >= AVCOL_PRI_FILM && av_color_primaries_name(frame.color_primaries) != nullptr)
    names[text("colour primaries ", av_color_primaries_name(frame.color_primaries))];
}

int plays_of(const Input& input, const Path& path) {
  const std::string_view kind = input.file().iformat->name;
  const bool gif = kind == "gif";
  if (!gif && kind != "apng") return 0;
  const MappedFile file(path);
  const size_t mark = file.bytes().find(gif ? "NETSCAPE2.0\3\1" : "acTL");
  if (mark == std::string_view::npos || file.bytes().size() < mark + 15) return 1;
  const auto byte = [&](size_t place) { return int{static_cast<uint8_t>(file.bytes()[mark + place])}; };
  if (!gif) return 256 * byte(10) + byte(11);
  const int repeats = byte(13) + 256 * byte(14);
  return repeats == 0 ? 0 : repeats + 1;
}

void set_plays(AVFormatContext& file, int plays) {
  const std::string_view kind = file.oformat->name;
  if (kind == "gif") av_opt_set_int(file.priv_data, "loop", plays == 1 ? -1 : std::max(plays - 1, 0), 0);
  if (kind == "apng" || kind == "webp") av_opt_set_int(file.priv_data, kind == "apng" ? "plays" : "loop", plays, 0);
}

}  // namespace kinet::libav

void kinet::name_lost_metadata(const Metadata& given, const Path& written, const Path& name, const Notice& notice) {
  if (std::all_of(given.begin(), given.end(), [](const auto& part) { return part.second.empty(); })) return;
  const Metadata found = naming_file(written, [&] { return libav::read_metadata(written); });
  std::map<std::string, std::string> lost;  // By the name in lower case, since one may stand in several parts.
  for (const auto& [part, entries] : given) {
    for (const auto& [key, value] : entries) {
      if (found.contains(part) && !libav::has_arrived(found, part, key, value))
        lost.emplace(lower_case(key), part == "file" || value.empty() ? key : text(key, " (of the ", part, ")"));
    }
  }
  std::vector<std::string> names;
  names.reserve(lost.size());
  for (const auto& entry : lost) names.push_back(entry.second);
  if (!names.empty()) notice(text("Of the input's tags and side data, ", name.string(), " lacks: ", join(names), "."));
}
