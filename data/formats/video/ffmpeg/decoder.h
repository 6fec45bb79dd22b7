#pragma once

#include <kinet/data/formats/video/ffmpeg/input.h>

#include <deque>

namespace kinet::libav {

struct TimedFrame {
  Owned<AVFrame> frame;
  Moment moment;
};

/// The frames of a file's video as they are stored, with times that always rise.
class Decoder {
 public:
  Decoder(const Path& path, const VideoDecoding& decoding);

  /// Its frame is null at the end.
  TimedFrame read();

  const Input& input() const { return input_; }
  /// The usual one.
  Ratio rate() const { return rate_; }
  /// The rate that the codec's own header states, once a frame has been read.
  std::optional<Ratio> coded_rate() const;
  /// Whether nothing has told the rate: no time, no header and no user.
  bool guesses_rate() const { return input_.is_bare() && !rate_is_given_ && !coded_rate(); }
  /// 0 if unknown.
  double seconds() const;
  /// Empty, or the first damage, if it lies before this time.
  std::string damage(double until) const { return damage_time_ <= until ? damage_ : ""; }
  const Metadata& metadata() const { return metadata_; }

 private:
  struct Packet {
    Owned<AVPacket> content;  // Null at the end.
    std::string damage;       // The input's, once it had been read.
  };

  Packet next_packet();
  Ratio usual_rate();
  Owned<AVFrame> decode();
  Moment moment_of(const AVFrame& frame);
  void note_damage(const std::string& why);

  Input input_;
  AVStream& stream_;
  Metadata metadata_;
  Complaints complaints_;
  Owned<AVCodecContext> context_;
  std::deque<Packet> ahead_;
  bool rate_is_given_;
  Ratio rate_;
  double origin_ = 0;
  std::optional<Moment> last_;
  std::string input_damage_;  // As of the last packet that was decoded.
  std::string damage_;
  double damage_time_ = 0;
};

}  // namespace kinet::libav
