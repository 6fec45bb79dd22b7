#include <kinet/data/files/ownership.h>
#include <kinet/data/formats/video/ffmpeg/input.h>

namespace kinet::libav {
namespace {

// A recording that was stopped leaves its HLS playlist without an end mark. FFmpeg would take it for a live one, skip
// to its last parts and wait for more, so it gets the playlist with that mark behind it.
int open_as_finished(AVFormatContext* file, AVIOContext** content, const char* url, int flags,
                     AVDictionary** options) try {
  static const auto open_plainly = own(avformat_alloc_context())->io_open;
  const int status = open_plainly(file, content, url, flags, options);
  const Path path = std::string_view(url).substr(std::string_view(url).starts_with("file:") ? 5 : 0);
  if (status < 0 || !extension_of(path).starts_with(".m3u")) return status;
  avio_closep(content);
  const std::string playlist = text("data:text/plain,", MappedFile(path).bytes(), "\n#EXT-X-ENDLIST\n");
  return avio_open(content, playlist.c_str(), AVIO_FLAG_READ);
} catch (const std::exception&) {
  return AVERROR(EIO);
}

}  // namespace

Input::Input(const Path& path) {
  capture_log();
  AVFormatContext* opened = own(avformat_alloc_context()).release();
  opened->io_open = open_as_finished;
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist", "file", 0);  // A playlist may name anything.
  take_opened_files();
  int status = avformat_open_input(&opened, as_url(path).c_str(), nullptr, &options);
  av_dict_free(&options);
  file_.reset(opened);
  if (status >= 0) status = avformat_find_stream_info(opened, nullptr);
  note_opened_files();
  if (status < 0 && !damage_.empty()) fail(damage_, ". Restore it.");
  if (status < 0) fail("FFmpeg cannot open it as a video (", reason(status), "). Check that it is one, and whole.");
  file_->opaque = &complaints_;

  for (AVStream* stream : std::span(file_->streams, file_->nb_streams)) {
    stream->discard = AVDISCARD_ALL;
    next_times_.push_back(AV_NOPTS_VALUE);
    const bool is_cover = (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
    const auto is_default = [](const AVStream* each) { return (each->disposition & AV_DISPOSITION_DEFAULT) != 0; };
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO || is_cover) continue;
    if (video_ == nullptr || (is_default(stream) && !is_default(video_))) video_ = stream;
  }
  if (video_ == nullptr) fail("it has no video stream. Give a video.");

  // Sound before 0 only primes its decoder, but frames before 0 are shown.
  const bool early =
      video_->start_time < 0 && video_->start_time != AV_NOPTS_VALUE && file_->start_time != AV_NOPTS_VALUE;
  origin_ = early ? file_->start_time : std::max<int64_t>(file_->start_time, 0);
  for (const AVStream* stream : streams())
    offsets_.push_back(-av_rescale_q(origin_, {1, AV_TIME_BASE}, stream->time_base));
}

bool Input::is_bare() const {
  return (file_->iformat->flags & AVFMT_NOTIMESTAMPS) != 0 ||
         av_opt_find(file_.get(), "framerate", nullptr, 0, AV_OPT_SEARCH_CHILDREN) != nullptr;
}

// FFmpeg passes over a missing part of a playlist with only a warning.
void Input::note_opened_files() {
  for (const Path& file : take_opened_files()) {
    note_input(file);
    files_.insert(file);
    if (damage_.empty() && !is_file(file)) damage_ = text("its part ", file.string(), " is missing");
  }
}

// Without an index, as in a broadcast, a seek may land behind the last key frame before the time.
void Input::seek(double seconds) {
  if (seconds <= 0 || is_bare() || (file_->iformat->flags & AVFMT_TS_DISCONT) != 0) return;
  const int64_t time = in_ticks(seconds - 0.5, video_->time_base) - offsets_[video_->index];
  if (seconds > 1 && avformat_seek_file(file_.get(), video_->index, INT64_MIN, time, time, 0) < 0) complaints_.clear();
}

Owned<AVPacket> Input::read() {
  Owned<AVPacket> packet = own(av_packet_alloc());
  int status = 0;
  while (true) {
    status = av_read_frame(file_.get(), packet.get());
    note_opened_files();
    if (status < 0) break;
    const auto index = static_cast<size_t>(packet->stream_index);
    if (index < offsets_.size() && streams()[index]->discard != AVDISCARD_ALL) {
      correct_times(*packet);
      return packet;
    }
    av_packet_unref(packet.get());
  }
  // Of an AVI file that is cut off, FFmpeg shortens the duration, and it says no more.
  const bool short_avi = std::string_view(file_->iformat->name) == "avi" && video_->duration < video_->nb_frames;
  if (damage().empty() && (status != AVERROR_EOF || short_avi))
    damage_ = short_avi ? "it is truncated" : reason(status);
  return nullptr;
}

void Input::correct_times(AVPacket& packet) {
  const AVStream& stream = *streams()[packet.stream_index];
  int64_t& offset = offsets_[stream.index];
  int64_t& next = next_times_[stream.index];
  const bool continuous =
      stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO || stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
  if (packet.dts != AV_NOPTS_VALUE && next != AV_NOPTS_VALUE && continuous &&
      (file_->iformat->flags & AVFMT_TS_DISCONT) != 0) {
    const double jump = in_seconds(packet.dts + offset - next, stream.time_base);
    if (jump < -0.1 || jump > 10) offset = next - packet.dts;
  }
  if (packet.pts != AV_NOPTS_VALUE) packet.pts += offset;
  if (packet.dts != AV_NOPTS_VALUE) next = (packet.dts += offset) + packet.duration;
}

Owned<AVCodecContext> open_decoder(const AVStream& stream, int threads, Complaints* complaints) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* codec = nullptr;
  // WebM keeps alpha beside the picture, where only libvpx looks.
  if (const AVDictionaryEntry* alpha = av_dict_get(stream.metadata, "alpha_mode", nullptr, 0);
      alpha != nullptr && *alpha->value == '1')
    codec = avcodec_find_decoder_by_name(id == AV_CODEC_ID_VP8 ? "libvpx" : id == AV_CODEC_ID_VP9 ? "libvpx-vp9" : "");
  if (codec == nullptr) codec = avcodec_find_decoder(id);
  if (codec == nullptr)
    fail("this FFmpeg has no decoder for ", avcodec_get_name(id), ". Convert the file with one that has.");
  Owned<AVCodecContext> decoder = own(avcodec_alloc_context3(codec));
  const std::string what = text("the decoder ", codec->name, " cannot start");
  check(avcodec_parameters_to_context(decoder.get(), stream.codecpar), what);
  decoder->pkt_timebase = stream.time_base;
  decoder->thread_count = std::min(threads, 16);
  decoder->opaque = complaints;
  check(avcodec_open2(decoder.get(), codec, nullptr), what);
  return decoder;
}

}  // namespace kinet::libav
