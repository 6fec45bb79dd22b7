#pragma once

#include <kinet/data/formats/video/ffmpeg/libav.h>

#include <set>

namespace kinet::libav {

/// A file's packets. Their times count from the start of the file, and run on where a broadcast's clock jumps.
class Input {
 public:
  /// No stream is read until its `discard` is set to `AVDISCARD_DEFAULT`.
  explicit Input(const Path& path);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input() = default;

  AVFormatContext& file() const { return *file_; }
  std::span<AVStream*> streams() const { return {file_->streams, next_times_.size()}; }
  /// The video stream that players show: the default one, or else the first. It is no cover picture.
  AVStream& video() const { return *video_; }
  /// Whether the file is only a row of coded pictures, whose times FFmpeg makes up.
  bool is_bare() const;
  /// The time of the file's own clock from which the packets' times count.
  double origin() const { return in_seconds(origin_, {1, AV_TIME_BASE}); }

  /// Goes to a key frame before this time, if the file has an index.
  void seek(double seconds);
  /// Null at the end, or where no more can be read.
  Owned<AVPacket> read();
  /// Empty, or the first sign of damage so far.
  std::string damage() const { return damage_.empty() ? complaints_.first() : damage_; }
  /// The files that it has opened so far. A playlist has several.
  const std::set<Path>& files() const { return files_; }

 private:
  void note_opened_files();
  void correct_times(AVPacket& packet);

  Complaints complaints_;
  Owned<AVFormatContext> file_;
  AVStream* video_ = nullptr;
  int64_t origin_ = 0;
  std::vector<int64_t> offsets_;  // These two for each stream, in its ticks.
  std::vector<int64_t> next_times_;
  std::set<Path> files_;
  std::string damage_;
};

/// `complaints` may be null.
Owned<AVCodecContext> open_decoder(const AVStream& stream, int threads, Complaints* complaints);

}  // namespace kinet::libav
