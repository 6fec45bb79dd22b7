#pragma once

#include <kinet/data/formats/video/ffmpeg/output.h>

namespace kinet::libav {

/// Carries one stream of sound or subtitles into the output.
class MuxStream {
 public:
  virtual ~MuxStream() = default;

  /// The packet's times count from the start of the output, before any stretching.
  virtual void write(AVPacket& packet) = 0;
  virtual void finish() {}

  AVStream& stream() const { return *stream_; }

 protected:
  AVStream* stream_ = nullptr;
};

// Each of these adds a stream like `source` to the output, or returns null if the output cannot hold it. It then takes
// `stretch` times as long.
std::unique_ptr<MuxStream> copied_stream(const AVStream& source, Output& output, double stretch);
/// In the container's usual codec. Stretching keeps the pitch.
std::unique_ptr<MuxStream> encoded_sound(const AVStream& source, Output& output, double stretch);
std::unique_ptr<MuxStream> converted_subtitles(const AVStream& source, Output& output, double stretch);

}  // namespace kinet::libav
