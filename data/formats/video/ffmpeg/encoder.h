#pragma once

#include <kinet/data/formats/video/ffmpeg/libav.h>

namespace kinet::libav {

/// The encoder that suits a container and a format, with the conversion of the frames that it needs.
class Encoder {
 public:
  using Take = std::function<void(AVPacket& packet)>;

  /// Gives notice of what the chosen codec and pixel format lose. `name` is the output's.
  Encoder(const Path& name, const AVOutputFormat& container, const VideoFormat& format, const VideoEncoding& encoding);

  /// Describes the stream, before the first frame.
  void describe_stream(AVStream& stream) const;
  AVRational time_base() const { return time_base_; }
  std::optional<Ratio> even_rate() const { return even_rate_; }
  /// Whether packets from before and after a `flush` can share a stream.
  bool can_restart() const { return codec_.id != AV_CODEC_ID_GIF; }

  void write(const Tensor& planes, Moment moment, const Take& take);
  /// Gives out all that is held back. Later frames get a new encoder, so they do not depend on the earlier ones.
  /// A packet may lack its time for decoding.
  void flush(const Take& take);

 private:
  void choose_pixels(const AVOutputFormat& container);
  void choose_clock(const AVOutputFormat& container);
  void open();
  std::map<std::string, std::string> options_for(AVCodecContext& context) const;
  void drain(const Take& take);
  Take timed(const Take& take);

  Path name_;
  VideoFormat format_;
  VideoEncoding encoding_;
  const AVCodec& codec_;
  bool global_header_;
  Owned<AVFrame> given_ = own(av_frame_alloc());  // These two only describe frames: before conversion, and after.
  Owned<AVFrame> coded_ = own(av_frame_alloc());
  bool loses_alpha_ = false;
  AVRational time_base_{};
  std::optional<Ratio> even_rate_;
  std::optional<Filters> filters_;
  Owned<AVCodecContext> context_;
  int64_t frames_ = 0;  // That this context has got.
  int64_t last_time_ = -1;
  std::map<int64_t, int64_t> durations_;  // By time, of the frames in the encoder.
};

}  // namespace kinet::libav
