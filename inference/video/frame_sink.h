#pragma once

#include <kinet/data/files/job_folder.h>
#include <kinet/data/formats/picture_tags.h>
#include <kinet/data/formats/video/video.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/inference/video/task_thread.h>

namespace kinet {

/// Where results go: one file, a folder of files or a video. A thread of its own encodes and writes them, and nothing
/// appears before `finish`. A result's name counts only in a folder, and its moment only in a video.
class FrameSink {
 public:
  /// Files. A folder's are made in the folder `job`, if that is set, and stay there if they are not finished.
  explicit FrameSink(const OutputSpec& output, const Path& job = {});
  FrameSink(const OutputSpec& output, VideoFormat format, const VideoEncoding& encoding);

  /// Passes over a result that an earlier run of the job has written, and then returns true.
  bool skip(const std::string& name, Moment moment);

  /// These throw if earlier work has failed. A frame of a video must have the sink's format, if that is a video too.
  void add(const std::string& name, Moment moment, const Image& image);
  /// The sink's thread calls `get`, which may wait.
  void add(const std::string& name, Moment moment, std::function<SharedFrame()> get);
  void add_file(const std::string& name, std::function<void(const Path&)> write);

  /// So many results may be waiting before `add` waits.
  void set_backlog(size_t results) { thread_.set_backlog(results); }
  /// Images are written with 8 bits, and not with their own.
  void limit_bits() { limits_bits_ = true; }
  /// Images are written with these tags.
  void set_tags(PictureTags tags) { tags_ = std::move(tags); }
  /// After `drain`: the names of those that they could not hold. Nothing if no image was written with tags.
  const std::optional<std::set<std::string>>& lost_tags() const { return lost_tags_; }
  /// Null for files.
  const VideoFormat* video() const { return video_ ? &format_ : nullptr; }
  int64_t count() const { return count_; }
  int64_t skipped() const { return skipped_; }
  /// Waits until all results are written. No more can be added.
  void drain() { thread_.finish(); }
  /// Returns how many results of an earlier job it has deleted.
  int64_t finish();

 private:
  void later(const std::string& name, std::function<void()> task);
  void write(const std::string& name, Moment moment, const Frame& frame);
  Path place_of(const std::string& name) const { return pending_ ? pending_->path() / name : output_.path; }

  OutputSpec output_;
  bool limits_bits_ = false;
  std::optional<PictureTags> tags_;
  std::optional<std::set<std::string>> lost_tags_;
  int64_t count_ = 0;
  int64_t skipped_ = 0;
  std::optional<PendingOutput> pending_;
  std::optional<ProgressLog> progress_;  // Of a folder. A video's writer has its own.
  VideoFormat format_;
  std::unique_ptr<VideoWriter> video_;
  PixelIo pixels_;
  TaskThread thread_;
};

}  // namespace kinet
