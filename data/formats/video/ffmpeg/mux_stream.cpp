#include <kinet/data/formats/video/ffmpeg/input.h>
#include <kinet/data/formats/video/ffmpeg/mux_stream.h>

#include <algorithm>
#include <set>

extern "C" {
#include <libavfilter/buffersink.h>
}

namespace kinet::libav {
namespace {

AVRational stretched(AVRational base, double stretch) { return av_mul_q(base, av_d2q(stretch, 100000)); }

class Copy final : public MuxStream {
 public:
  Copy(const AVStream& source, Output& output, double stretch)
      : output_(output), base_(stretched(source.time_base, stretch)) {
    const int rate = source.codecpar->sample_rate;
    stream_ = &output.add_stream(*source.codecpar, rate > 0 ? AVRational{1, rate} : source.time_base);
  }

  void write(AVPacket& packet) override { output_.write(packet, *stream_, base_); }

 private:
  Output& output_;
  AVRational base_;
};

/// Decodes a stream, and encodes it anew. A subclass sets up the encoder.
class Transcoder : public MuxStream {
 public:
  Transcoder(const AVStream& source, Output& output, AVRational base, const AVCodec& codec)
      : output_(output),
        base_(base),
        decoder_(open_decoder(source, 1, nullptr)),
        encoder_(own(avcodec_alloc_context3(&codec))) {}

  /// Starts the encoder, and adds its stream. False if the output cannot hold what it makes.
  bool open() {
    if ((output_.container().flags & AVFMT_GLOBALHEADER) != 0) encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    const Owned<AVCodecParameters> parameters = own(avcodec_parameters_alloc());
    if (avcodec_open2(encoder_.get(), encoder_->codec, nullptr) < 0 ||
        avcodec_parameters_from_context(parameters.get(), encoder_.get()) < 0 || !output_.holds(*parameters))
      return false;
    stream_ = &output_.add_stream(*parameters, encoder_->time_base);
    stream_->codecpar->codec_tag = parameters->codec_tag;
    return true;
  }

 protected:
  Output& output_;
  AVRational base_;  // Of the packets that `write` gets.
  Owned<AVCodecContext> decoder_;
  Owned<AVCodecContext> encoder_;
};

class Sound final : public Transcoder {
 public:
  Sound(const AVStream& source, Output& output, double stretch, const AVCodec& codec)
      : Transcoder(source, output, source.time_base, codec) {
    double tempo = 1 / stretch;
    for (; tempo < 0.5; tempo *= 2) tempo_ += ",atempo=0.5";
    if (tempo != 1) tempo_ += text(",atempo=", tempo);
    choose_form(Abilities(codec));
  }

  void write(AVPacket& packet) override { decode(&packet); }

  void finish() override {
    decode(nullptr);
    if (filters_) filters_->push(nullptr);
    drain();
    encode(*encoder_, nullptr, [&](AVPacket& packet) { output_.write(packet, *stream_, encoder_->time_base); });
  }

 private:
  void choose_form(const Abilities& can) {
    encoder_->sample_fmt = can.sample_formats.empty() ? AV_SAMPLE_FMT_S16 : can.sample_formats.front();
    const auto known = std::find(can.sample_rates.begin(), can.sample_rates.end(), decoder_->sample_rate);
    encoder_->sample_rate = can.sample_rates.empty() || known != can.sample_rates.end() ? decoder_->sample_rate : 48000;
    const int channels = can.layouts.empty()
                             ? decoder_->ch_layout.nb_channels
                             : std::min(decoder_->ch_layout.nb_channels, can.layouts.back().nb_channels);
    av_channel_layout_default(&encoder_->ch_layout, channels);
    encoder_->time_base = {1, encoder_->sample_rate};
    encoder_->bit_rate = int64_t{channels} * (encoder_->sample_rate >= 32000 ? 96000 : 24000);
  }

  // Gaps, as from a damaged packet, are filled with silence, so the count of samples is the time.
  void decode(const AVPacket* packet) {
    const Owned<AVFrame> frame = own(av_frame_alloc());
    avcodec_send_packet(decoder_.get(), packet);
    while (avcodec_receive_frame(decoder_.get(), frame.get()) >= 0) {
      if (frame->ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
        av_channel_layout_default(&frame->ch_layout, frame->ch_layout.nb_channels);
      frame->pts = frame->best_effort_timestamp;
      if (const std::string kind = text(frame->format, frame->sample_rate, name_of(frame->ch_layout)); kind != kind_) {
        const int64_t start = filters_ ? av_rescale_q(frame->pts, base_, {1, frame->sample_rate}) : 0;
        filters_.emplace(*frame, base_,
                         text("aresample=async=1:first_pts=", start, tempo_, ",aformat=sample_fmts=",
                              av_get_sample_fmt_name(encoder_->sample_fmt), ":sample_rates=", encoder_->sample_rate,
                              ":channel_layouts='", name_of(encoder_->ch_layout), "'"));
        if (encoder_->frame_size > 0) av_buffersink_set_frame_size(filters_->sink(), encoder_->frame_size);
        kind_ = kind;
      }
      filters_->push(frame.get());
      drain();
    }
  }

  void drain() {
    while (const Owned<AVFrame> frame = filters_ ? filters_->pull() : nullptr) {
      frame->pts = samples_;
      samples_ += frame->nb_samples;
      encode(*encoder_, frame.get(), [&](AVPacket& packet) { output_.write(packet, *stream_, encoder_->time_base); });
    }
  }

  std::string tempo_;
  std::string kind_;  // Of the frames that the filters take. A broadcast changes it between programmes.
  std::optional<Filters> filters_;
  int64_t samples_ = 0;
};

class Subtitles final : public Transcoder {
 public:
  Subtitles(const AVStream& source, Output& output, double stretch, const AVCodec& codec)
      : Transcoder(source, output, stretched(source.time_base, stretch), codec) {
    encoder_->time_base = {1, 1000};
    encoder_->subtitle_header = static_cast<uint8_t*>(av_mallocz(decoder_->subtitle_header_size + 1));
    if (encoder_->subtitle_header == nullptr) throw std::bad_alloc();
    encoder_->subtitle_header_size = decoder_->subtitle_header_size;
    std::copy_n(decoder_->subtitle_header, decoder_->subtitle_header_size, encoder_->subtitle_header);
  }

  void write(AVPacket& packet) override {
    AVSubtitle subtitle{};
    int found = 0;
    if (avcodec_decode_subtitle2(decoder_.get(), &subtitle, &found, &packet) < 0 || found == 0) return;
    const Owned<AVPacket> made = own(av_packet_alloc());
    int bytes = av_new_packet(made.get(), 1 << 16);
    subtitle.start_display_time = 0;
    if (bytes >= 0 && subtitle.num_rects > 0)
      bytes = avcodec_encode_subtitle(encoder_.get(), made->data, made->size, &subtitle);
    avsubtitle_free(&subtitle);
    if (check(bytes, "a subtitle cannot be converted") == 0) return;
    av_shrink_packet(made.get(), bytes);
    made->pts = made->dts = packet.pts;
    made->duration = packet.duration;
    output_.write(*made, *stream_, base_);
  }
};

template <class Kind>
std::unique_ptr<MuxStream> transcoded(const AVStream& source, Output& output, double stretch, const AVCodec* codec) {
  if (codec == nullptr || avcodec_find_decoder(source.codecpar->codec_id) == nullptr) return nullptr;
  auto mux = std::make_unique<Kind>(source, output, stretch, *codec);
  return mux->open() ? std::move(mux) : nullptr;
}

}  // namespace

std::unique_ptr<MuxStream> copied_stream(const AVStream& source, Output& output, double stretch) {
  // MP4 and MPEG's containers take more than players find in them.
  static const std::set played{AV_CODEC_ID_AAC,  AV_CODEC_ID_MP3,      AV_CODEC_ID_MP2,         AV_CODEC_ID_AC3,
                               AV_CODEC_ID_EAC3, AV_CODEC_ID_OPUS,     AV_CODEC_ID_FLAC,        AV_CODEC_ID_ALAC,
                               AV_CODEC_ID_DTS,  AV_CODEC_ID_MOV_TEXT, AV_CODEC_ID_DVB_SUBTITLE};
  const AVCodecID id = source.codecpar->codec_id;
  const std::string_view container = output.container().name;
  const bool strict = container == "mp4" || container.starts_with("mpeg");
  const bool refused = avformat_query_codec(&output.container(), id, FF_COMPLIANCE_NORMAL) == 0 &&
                       !container.starts_with("mpeg") && container != "ogv";
  if (refused || (strict && !played.contains(id)) || (id == AV_CODEC_ID_MOV_TEXT && !output.is_quicktime()) ||
      !output.holds(*source.codecpar))
    return nullptr;
  return std::make_unique<Copy>(source, output, stretch);
}

std::unique_ptr<MuxStream> encoded_sound(const AVStream& source, Output& output, double stretch) {
  if (source.codecpar->ch_layout.nb_channels < 1 || source.codecpar->sample_rate < 1) return nullptr;
  const bool matroska = output.container().name == std::string_view("matroska");
  return transcoded<Sound>(source, output, stretch,
                           avcodec_find_encoder(matroska ? AV_CODEC_ID_AAC : output.container().audio_codec));
}

std::unique_ptr<MuxStream> converted_subtitles(const AVStream& source, Output& output, double stretch) {
  const AVCodecDescriptor* kind = avcodec_descriptor_get(source.codecpar->codec_id);
  if (kind == nullptr || (kind->props & AV_CODEC_PROP_TEXT_SUB) == 0) return nullptr;
  const AVCodecID id = output.is_quicktime() ? AV_CODEC_ID_MOV_TEXT : output.container().subtitle_codec;
  return transcoded<Subtitles>(source, output, stretch, avcodec_find_encoder(id));
}

}  // namespace kinet::libav
