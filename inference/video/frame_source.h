#pragma once

#include <kinet/core/threads/channel.h>
#include <kinet/inference/pixels/frame.h>
#include <kinet/inference/video/pictures.h>

#include <thread>

namespace kinet {

/// The frames that are shown from `start` on for `duration` seconds. Their times then count from `start`.
struct Excerpt {
  double start = 0;
  double duration = INFINITY;
};

/// Frames of one size, from pictures or a video. A thread of its own keeps a few ready.
class FrameSource {
 public:
  FrameSource(std::vector<Path> pictures, Ratio rate, Excerpt excerpt, Notice notice);
  explicit FrameSource(std::unique_ptr<VideoReader> video, Excerpt excerpt = {});
  ~FrameSource();
  FrameSource(const FrameSource&) = delete;
  FrameSource& operator=(const FrameSource&) = delete;

  /// What `next` will return.
  SharedFrame peek();
  /// Null after the last. Throws where a picture is bad.
  SharedFrame next();

  /// Null for pictures.
  const VideoFormat* video() const { return format_ ? &*format_ : nullptr; }
  /// All that it reads.
  std::vector<Path> files() const { return video_ ? video_->files() : pictures_; }
  Ratio rate() const { return rate_; }
  /// The excerpt's length. 0 if unknown.
  double seconds() const;
  /// Once the last frame has been taken: empty, or where the video is damaged.
  std::string damage() const { return video_ ? video_->damage() : ""; }
  /// Likewise, all that the input has said beside its pictures and sound.
  Metadata metadata() const;
  /// Once `peek` has returned: the tags that hold for new frames. Once the last frame has been taken: all of them.
  PictureTags lasting_tags() const;
  PictureTags tags() const;

 private:
  std::optional<Frame> read();
  void send_excerpt();
  void work();

  std::vector<Path> pictures_;
  std::unique_ptr<VideoReader> video_;
  std::optional<VideoFormat> format_;
  Ratio rate_;
  Excerpt excerpt_;
  int64_t next_picture_ = 0;
  std::optional<PageLevels> levels_;
  PictureTags tags_;  // Of pictures. Only the first one sets those that last.
  Size size_;
  SharedFrame peeked_;
  Channel<SharedFrame> ready_{1};
  std::thread thread_{[this] { work(); }};
};

}  // namespace kinet
