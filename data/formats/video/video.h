#pragma once

#include <kinet/core/base/notice.h>
#include <kinet/data/files/file.h>
#include <kinet/data/formats/video_format.h>

#include <cmath>
#include <memory>

// Video, a frame at a time. Y4M needs nothing else, and all other containers need FFmpeg's libraries. The path "-" is
// Y4M on standard input or output.
namespace kinet {

struct VideoDecoding {
  bool yuv_only = false;  ///< Converts the frames to what Y4M can hold.
  double start = 0;       ///< The frames before this time may be left out.
  /// Gives each field of interlaced video a frame, and takes the repeats out of telecined film. Otherwise each of the
  /// file's frames gives one, so that they keep their numbers.
  bool true_frames = false;
  std::optional<Ratio> rate;  ///< For a file that has no times of its own. It is an error with any other.
  int threads = 0;
  Stream host;  ///< Whose memory the frames get.
  Notice notice = [](const std::string&) {};
};

struct VideoFrame {
  Tensor planes;  ///< Bytes.
  Moment moment;  ///< From the start of the file. Times always rise.
};

/// What a file says beside its pictures and sound, by FFmpeg's names: for the "file", its "video", "sound" and
/// "subtitles", the tags with their values, and the side data without.
using Metadata = std::map<std::string, std::map<std::string, std::string>>;

/// Reads back a video or a picture that has been written, and names in one notice what it lacks of `given`. The notice
/// calls it `name`.
void name_lost_metadata(const Metadata& given, const Path& written, const Path& name, const Notice& notice);

class VideoReader {
 public:
  virtual ~VideoReader() = default;

  const VideoFormat& format() const { return format_; }
  /// The duration that the container states. 0 if unknown.
  double seconds() const { return seconds_; }
  /// Nothing after the last frame that can be decoded.
  virtual std::optional<VideoFrame> read() = 0;
  /// The video's own file, and for a playlist also those of its parts.
  virtual std::vector<Path> files() const = 0;
  /// That of the file, and of the frames so far.
  virtual Metadata metadata() const { return {}; }
  /// Empty, or the first damage so far, as in "it is truncated in frame 3".
  const std::string& damage() const { return damage_; }

 protected:
  VideoFormat format_;
  double seconds_ = 0;
  std::string damage_;
};

std::unique_ptr<VideoReader> open_video(const Path& path, const VideoDecoding& decoding = {});

struct VideoEncoding {
  /// A video whose sound, subtitles, chapters and attachments go with the frames: those from `start` on for `duration`
  /// seconds, which then take `stretch` times as long.
  Path source;
  double start = 0;
  double duration = INFINITY;
  double stretch = 1;

  std::string codec;           ///< By FFmpeg's name. Empty for one that suits the container and the frames.
  std::optional<int> quality;  ///< As x264's `crf`.
  bool fast = false;           ///< The encoder spends less time, for a larger file.
  std::map<std::string, std::string> options;  ///< The encoder's own.
  int threads = 0;
  Path job;  ///< If set, a folder that keeps what a later writer needs in order to go on.
  Notice notice = [](const std::string&) {};
};

class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// If an earlier writer of the same job has written this frame, passes over it and returns true.
  virtual bool skip(Moment moment) = 0;
  virtual void write(const Tensor& planes, Moment moment) = 0;
  virtual void finish() = 0;
  /// Set if the file can hold only frames at this rate, and no times of their own.
  virtual std::optional<Ratio> even_rate() const { return std::nullopt; }
};

/// Writes to `place`. The video's `name` tells its container, and stands in errors.
std::unique_ptr<VideoWriter> create_video(const Path& name, const Path& place, const VideoFormat& format,
                                          const VideoEncoding& encoding = {});

/// Whether it is "-", a pipe or a device, which is read or written only once.
bool is_pipe(const Path& path);
bool is_y4m_name(const Path& path);
bool is_video_name(const Path& path);

}  // namespace kinet
