#pragma once

#include <kinet/data/formats/video/ffmpeg/libav.h>

namespace kinet::libav {

/// A container that is being written.
class Output {
 public:
  /// `name` tells the kind of container.
  explicit Output(const Path& name);

  AVFormatContext& file() const { return *file_; }
  const AVOutputFormat& container() const { return *file_->oformat; }
  /// MP4 or one of its kin.
  bool is_quicktime() const;
  /// Whether it can hold such a stream, by a trial in memory.
  bool holds(const AVCodecParameters& parameters) const;
  AVStream& add_stream();
  /// Adds a stream with a copy of these parameters, but for the codec tag, which is the container's to choose.
  AVStream& add_stream(const AVCodecParameters& parameters, AVRational time_base);

  /// Creates the file and writes its header. Call it once all the streams are described.
  void start(const Path& place);
  /// Takes the packet's data. Its times are in `base`.
  void write(AVPacket& packet, const AVStream& stream, AVRational base);
  void finish();

 private:
  Owned<AVFormatContext> file_;
  std::vector<int64_t> last_times_;
};

}  // namespace kinet::libav
