#pragma once

#include <kinet/data/files/job_folder.h>
#include <kinet/data/formats/video/ffmpeg/libav.h>

namespace kinet::libav {

/// A job's encoded frames, in its folder. A container that was cut off cannot be continued, so a resumed job writes a
/// new one, and starts it from these.
class Journal {
 public:
  /// Gives `replay` each packet that was committed earlier.
  Journal(const Path& folder, const std::function<void(AVPacket&)>& replay);

  /// Those that were committed.
  int64_t frames() const { return committed_.results; }
  void add(const AVPacket& packet);
  /// The packets so far hold so many frames, and need no later ones.
  void commit(int64_t frames);

 private:
  Path path_;
  ProgressLog progress_;
  ProgressLog::Piece committed_;
  uint64_t bytes_;
  std::optional<OutputFile> file_;
};

}  // namespace kinet::libav
