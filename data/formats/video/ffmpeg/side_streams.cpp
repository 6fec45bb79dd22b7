#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/side_streams.h>

#include <algorithm>
#include <utility>

namespace kinet::libav {

SideStreams::SideStreams(const Path& name, const VideoEncoding& encoding, Output& output)
    : name_(name), encoding_(encoding), output_(output), input_(encoding.source) {
  copy_tags(output.file().metadata, input_.file().metadata);
  AVStream& video = *output.file().streams[0];
  copy_tags(video.metadata, input_.video().metadata);
  video.disposition = input_.video().disposition;
  // Drawings of flow or tracks have a format of their own, and are still shown as the source is.
  for (const AVPacketSideDataType type : {AV_PKT_DATA_SPHERICAL, AV_PKT_DATA_STEREO3D}) {
    if (side_data(video, type).empty()) add_side_data(video, type, side_data(input_.video(), type));
  }
  for (AVStream* stream : input_.streams()) {
    if (stream != &input_.video()) add(*stream);
  }
  add_chapters();
  input_.video().discard = AVDISCARD_DEFAULT;  // Its packets tell how far the reading has come.
  input_.seek(encoding.start - 10);            // A subtitle may have begun earlier.
}

void SideStreams::add(AVStream& source) {
  const AVMediaType type = source.codecpar->codec_type;
  const bool is_cover = (source.disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
  const std::string what = text(is_cover                          ? "the cover picture"
                                : type == AVMEDIA_TYPE_AUDIO      ? "the sound"
                                : type == AVMEDIA_TYPE_SUBTITLE   ? "the subtitles"
                                : type == AVMEDIA_TYPE_ATTACHMENT ? "the attachment"
                                : type == AVMEDIA_TYPE_VIDEO      ? "the other video"
                                                                  : "the data",
                                " (stream ", source.index, ", ", avcodec_get_name(source.codecpar->codec_id), ")");
  if ((is_cover || type == AVMEDIA_TYPE_ATTACHMENT) && add_attachment(source)) return;
  // MP4 keeps its chapters in a stream, which FFmpeg makes anew.
  if (source.codecpar->codec_id == AV_CODEC_ID_BIN_DATA && input_.file().nb_chapters > 0) return;

  const double stretch = encoding_.stretch;
  std::unique_ptr<MuxStream> mux;
  if (type == AVMEDIA_TYPE_SUBTITLE || (type == AVMEDIA_TYPE_AUDIO && stretch == 1))
    mux = copied_stream(source, output_, stretch);
  if (!mux && type == AVMEDIA_TYPE_SUBTITLE) mux = converted_subtitles(source, output_, stretch);
  if (!mux && type == AVMEDIA_TYPE_AUDIO) mux = encoded_sound(source, output_, stretch);
  if (type == AVMEDIA_TYPE_VIDEO && !is_cover)
    return encoding_.notice(text("Only the main video is used, so ", what, " is left out."));
  if (!mux) return encoding_.notice(text(name_.string(), " cannot hold ", what, ", so that is left out."));

  const AVCodecID id = mux->stream().codecpar->codec_id;
  if (type == AVMEDIA_TYPE_AUDIO && stretch != 1) {
    encoding_.notice(text("Stretching ", what, " to the new length, at its own pitch."));
  } else if (id != source.codecpar->codec_id) {
    encoding_.notice(text("Converting ", what, " to ", avcodec_get_name(id), ", which ", name_.string(), " can hold."));
  }
  copy_tags(mux->stream().metadata, source.metadata);
  mux->stream().disposition = source.disposition;
  source.discard = AVDISCARD_DEFAULT;
  mux_streams_[source.index] = std::move(mux);
}

// Matroska keeps a cover picture as an attached file, and MP4 as a stream of one frame.
bool SideStreams::add_attachment(const AVStream& source) {
  const AVPacket& picture = source.attached_pic;
  const bool matroska = output_.container().name == std::string_view("matroska");
  const bool png = source.codecpar->codec_id == AV_CODEC_ID_PNG;
  const bool usual_picture = picture.size > 0 && (png || source.codecpar->codec_id == AV_CODEC_ID_MJPEG);
  if (!(matroska && (picture.size == 0 || usual_picture)) &&
      !(output_.container().name == std::string_view("mp4") && usual_picture))
    return false;
  if (matroska && usual_picture) {
    AVStream& stream = output_.add_stream();
    copy_tags(stream.metadata, source.metadata);
    stream.codecpar->codec_type = AVMEDIA_TYPE_ATTACHMENT;
    stream.codecpar->extradata =
        static_cast<uint8_t*>(av_memdup(picture.data, picture.size + AV_INPUT_BUFFER_PADDING_SIZE));
    if (stream.codecpar->extradata == nullptr) throw std::bad_alloc();
    stream.codecpar->extradata_size = picture.size;
    av_dict_set(&stream.metadata, "filename", png ? "cover.png" : "cover.jpg", AV_DICT_DONT_OVERWRITE);
    av_dict_set(&stream.metadata, "mimetype", png ? "image/png" : "image/jpeg", AV_DICT_DONT_OVERWRITE);
    return true;
  }
  AVStream& stream = output_.add_stream(*source.codecpar, source.time_base);
  copy_tags(stream.metadata, source.metadata);
  stream.disposition = source.disposition;
  if (usual_picture) covers_.emplace_back(&source, &stream);
  return true;
}

void SideStreams::add_chapters() {
  const AVFormatContext& from = input_.file();
  AVFormatContext& to = output_.file();
  const std::string_view container = output_.container().name;
  if (from.nb_chapters == 0) return;
  if (!output_.is_quicktime() && container != "matroska" && container != "webm" && container != "nut")
    return encoding_.notice(text(name_.string(), " cannot hold the chapters, so they are left out."));
  const double origin = encoding_.start + input_.origin();
  constexpr AVRational base{1, 1000};
  to.chapters = static_cast<AVChapter**>(av_calloc(from.nb_chapters, sizeof(void*)));
  for (const AVChapter* chapter : std::span(from.chapters, from.nb_chapters)) {
    const auto moved = [&](int64_t time) {
      return in_ticks(
          std::clamp(in_seconds(time, chapter->time_base) - origin, 0.0, encoding_.duration) * encoding_.stretch, base);
    };
    if (chapter->end > chapter->start && moved(chapter->end) <= moved(chapter->start)) continue;
    auto* copy = static_cast<AVChapter*>(av_mallocz(sizeof(AVChapter)));
    if (copy == nullptr || to.chapters == nullptr) throw std::bad_alloc();
    *copy = {chapter->id, base, moved(chapter->start), moved(std::max(chapter->end, chapter->start)), nullptr};
    copy_tags(copy->metadata, chapter->metadata);
    to.chapters[to.nb_chapters++] = copy;
  }
}

void SideStreams::write_until(double seconds) {
  for (const auto& [from, to] : std::exchange(covers_, {})) {
    const Owned<AVPacket> picture = own(av_packet_clone(&from->attached_pic));
    picture->pts = picture->dts = 0;
    output_.write(*picture, *to, to->time_base);
  }
  // The streams of a file are out of step by a few seconds at most.
  const double end = std::min(seconds / encoding_.stretch, encoding_.duration + 10);
  while (!mux_streams_.empty() && !ended_ && reached_ <= end) {
    const Owned<AVPacket> packet = input_.read();
    ended_ = !packet;
    if (ended_) return;
    const AVStream& stream = *input_.streams()[packet->stream_index];
    if (packet->pts == AV_NOPTS_VALUE) packet->pts = packet->dts;
    if (packet->pts == AV_NOPTS_VALUE) continue;
    const int64_t shift = in_ticks(encoding_.start, stream.time_base);
    packet->pts -= shift;
    packet->dts = packet->dts == AV_NOPTS_VALUE ? packet->pts : packet->dts - shift;
    const double time = in_seconds(packet->pts, stream.time_base);
    if (&stream == &input_.video()) reached_ = time;
    if (!mux_streams_.contains(stream.index) || time >= encoding_.duration) continue;
    if (stream.codecpar->codec_type == AVMEDIA_TYPE_SUBTITLE) {
      const int64_t stop =
          std::isfinite(encoding_.duration) ? in_ticks(encoding_.duration, stream.time_base) : INT64_MAX;
      const int64_t last = std::min(packet->pts + packet->duration, stop);
      if (time < 0 && last <= 0) continue;
      packet->pts = packet->dts = std::max<int64_t>(packet->pts, 0);
      packet->duration = last - packet->pts;
    } else if (time < 0 && encoding_.start > 0) {
      continue;
    }
    mux_streams_.at(stream.index)->write(*packet);
  }
}

void SideStreams::finish() {
  write_until(INFINITY);
  for (const auto& entry : mux_streams_) entry.second->finish();
}

}  // namespace kinet::libav
