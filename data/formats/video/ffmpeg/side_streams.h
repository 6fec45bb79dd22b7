#pragma once

#include <kinet/data/formats/video/ffmpeg/input.h>
#include <kinet/data/formats/video/ffmpeg/mux_stream.h>

namespace kinet::libav {

/// Carries a video's sound, subtitles, attachments, chapters and tags into the output. The source is read a second
/// time for them, in step with the writing, so that nothing piles up in memory.
class SideStreams {
 public:
  /// Adds the streams, chapters and tags behind the output's video stream, and says what cannot come along.
  SideStreams(const Path& name, const VideoEncoding& encoding, Output& output);

  /// Writes what comes before this time of the output.
  void write_until(double seconds);
  void finish();

 private:
  void add(AVStream& source);
  bool add_attachment(const AVStream& source);
  void add_chapters();

  Path name_;
  VideoEncoding encoding_;
  Output& output_;
  Input input_;
  std::map<int, std::unique_ptr<MuxStream>> mux_streams_;            // By the source's index.
  std::vector<std::pair<const AVStream*, const AVStream*>> covers_;  // From, to.
  double reached_ = -INFINITY;
  bool ended_ = false;
};

}  // namespace kinet::libav
