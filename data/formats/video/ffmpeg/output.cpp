#include <kinet/data/formats/video/ffmpeg/output.h>

#include <utility>

namespace kinet::libav {
namespace {

Owned<AVFormatContext> new_container(const std::string& name) {
  AVFormatContext* file = nullptr;
  // FFmpeg would make a raw stream of .m4v, or a file for an iPod.
  const bool plain_mp4 = extension_of(name) == ".m4v";
  check(avformat_alloc_output_context2(&file, nullptr, plain_mp4 ? "mp4" : nullptr, name.c_str()),
        "FFmpeg knows no such container");
  return own(file);
}

// With its index in front, the file plays while it loads. Tags such as com.apple.quicktime.make need the form that
// takes any name, which fewer programs read, and which has no place for a cover.
std::string quicktime_flags(const AVFormatContext& file) {
  bool any_name = false;
  for (const AVDictionaryEntry* tag = nullptr;
       (tag = av_dict_get(file.metadata, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;)
    any_name = any_name || std::string_view(tag->key).find('.') != std::string_view::npos;
  for (const AVStream* stream : std::span(file.streams, file.nb_streams))
    any_name = any_name && (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
  return text("+faststart", any_name ? "+use_metadata_tags" : "",
              side_data(*file.streams[0], AV_PKT_DATA_ICC_PROFILE).empty() ? "" : "+prefer_icc");
}

}  // namespace

Output::Output(const Path& name) {
  capture_log();
  file_ = new_container("video" + extension_of(name));
}

bool Output::is_quicktime() const {
  return container().name == std::string_view("mp4") || container().name == std::string_view("mov");
}

AVStream& Output::add_stream() {
  AVStream* stream = avformat_new_stream(file_.get(), nullptr);
  if (stream == nullptr) throw std::bad_alloc();
  last_times_.push_back(INT64_MIN);
  return *stream;
}

AVStream& Output::add_stream(const AVCodecParameters& parameters, AVRational time_base) {
  AVStream& stream = add_stream();
  check(avcodec_parameters_copy(stream.codecpar, &parameters), "a stream cannot be copied");
  stream.codecpar->codec_tag = 0;
  stream.time_base = time_base;
  return stream;
}

// The trial has the video stream too, since some containers need one.
bool Output::holds(const AVCodecParameters& parameters) const {
  Output trial(file_->url);
  const AVStream& video = *file_->streams[0];
  trial.add_stream(*video.codecpar, video.time_base).sample_aspect_ratio = video.codecpar->sample_aspect_ratio;
  trial.add_stream(parameters, video.time_base).sample_aspect_ratio = parameters.sample_aspect_ratio;
  check(avio_open_dyn_buf(&trial.file_->pb), "no trial can be made");
  const bool taken = avformat_write_header(trial.file_.get(), nullptr) >= 0;
  uint8_t* bytes = nullptr;
  avio_close_dyn_buf(std::exchange(trial.file_->pb, nullptr), &bytes);
  av_free(bytes);
  return taken;
}

void Output::start(const Path& place) {
  av_free(std::exchange(file_->url, av_strdup(as_url(place).c_str())));
  check(avio_open(&file_->pb, file_->url, AVIO_FLAG_WRITE), "it cannot be created");
  if (is_quicktime()) av_opt_set(file_->priv_data, "movflags", quicktime_flags(*file_).c_str(), 0);
  file_->strict_std_compliance = FF_COMPLIANCE_UNOFFICIAL;  // MP4's boxes for 360 degrees and 3D are Google's.
  file_->max_delay = 700'000;  // As the program ffmpeg has it. MPEG's containers need some.
  check(avformat_write_header(file_.get(), nullptr),
        text("this container cannot hold ", avcodec_get_name(file_->streams[0]->codecpar->codec_id), " like this"));
  // The header has taken the time. If it were also written as a tag, FFmpeg would read the two back as one text.
  if (is_quicktime()) av_dict_set(&file_->metadata, "creation_time", nullptr, 0);
}

void Output::write(AVPacket& packet, const AVStream& stream, AVRational base) {
  av_packet_rescale_ts(&packet, base, stream.time_base);
  packet.stream_index = stream.index;
  packet.pos = -1;
  // Times for decoding must rise, also after rounding and where an encoder starts anew.
  if (packet.dts != AV_NOPTS_VALUE) {
    int64_t& last = last_times_[stream.index];
    packet.dts = last = std::max(packet.dts, last + ((container().flags & AVFMT_TS_NONSTRICT) != 0 ? 0 : 1));
    if (packet.pts != AV_NOPTS_VALUE && packet.dts > packet.pts + 1 &&
        stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO)
      fail("the encoder gives a frame that would be shown before it is decoded, so the video would judder.");
    if (packet.pts != AV_NOPTS_VALUE) packet.pts = std::max(packet.pts, packet.dts);
  }
  check(av_interleaved_write_frame(file_.get(), &packet), "a packet cannot be written");
}

void Output::finish() {
  check(av_write_trailer(file_.get()), "its end cannot be written");
  check(avio_closep(&file_->pb), "its end cannot be written");
}

}  // namespace kinet::libav
