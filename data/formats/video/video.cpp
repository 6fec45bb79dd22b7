#include <kinet/core/base/option.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/ownership.h>
#include <kinet/data/formats/video/containers.h>

#include <set>
#include <utility>

namespace kinet {
namespace {

/// Repeats or drops frames, so that each is shown when it should be in a file that has only a rate.
class EvenRate final : public VideoWriter {
 public:
  EvenRate(std::unique_ptr<VideoWriter> writer, Ratio rate, Path name, Notice notice)
      : writer_(std::move(writer)), rate_(rate), name_(std::move(name)), notice_(std::move(notice)) {}

  bool skip(Moment moment) override {
    const int64_t end = end_of(moment);
    while (next_ < end && writer_->skip(next_moment())) ++next_;
    return next_ >= end;
  }

  void write(const Tensor& planes, Moment moment) override {
    const int64_t end = std::max<int64_t>(end_of(moment), 1);
    if (end != next_ + 1 && notice_) {
      std::exchange(
          notice_, nullptr)(text(name_.string(), " holds only an even rate, so frames are repeated or dropped to give ",
                                 rate_, " a second. An .mkv or .mp4 file keeps every frame at its own time."));
    }
    for (; next_ < end; ++next_) writer_->write(planes, next_moment());
  }

  void finish() override { writer_->finish(); }

 private:
  int64_t end_of(Moment moment) {
    if (!origin_) origin_ = moment.time;
    limits::require_pause(next_moment().time, moment.time + moment.duration, rate_.value());
    return std::llround((moment.time + moment.duration - *origin_) * rate_.value());
  }

  Moment next_moment() const {
    return {(std::round(origin_.value_or(0) * rate_.value()) + static_cast<double>(next_)) / rate_.value(),
            1 / rate_.value()};
  }

  std::unique_ptr<VideoWriter> writer_;
  Ratio rate_;
  Path name_;
  Notice notice_;
  std::optional<double> origin_;
  int64_t next_ = 0;
};

}  // namespace

std::unique_ptr<VideoReader> open_video(const Path& path, const VideoDecoding& decoding) {
  const Path name = path == "-" ? "standard input" : path;
  OpenFile file =
      path == "-" ? OpenFile(stdin, [](FILE*) { return 0; }) : OpenFile(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) cannot("read", path, errno);
  note_input(path == "-" ? "/dev/stdin" : path);
  std::string mark(y4m_mark.size(), '\0');
  mark.resize(std::fread(mark.data(), 1, mark.size(), file.get()));
  if (std::ferror(file.get()) != 0) cannot("read", name, errno);
  if (mark.empty()) fail("cannot read ", name.string(), ": it is empty. Give a video.");
  if (mark == y4m_mark) return open_y4m(std::move(file), name, decoding);
  if (is_pipe(path)) {
    fail("cannot read ", name.string(),
         ": a pipe must carry Y4M. Make that with `ffmpeg -i FILE -f yuv4mpegpipe -`, or name the file.");
  }
  return open_with_ffmpeg(path, decoding);
}

std::unique_ptr<VideoWriter> create_video(const Path& name, const Path& place, const VideoFormat& format,
                                          const VideoEncoding& encoding) {
  std::unique_ptr<VideoWriter> writer =
      (is_y4m_name(name) ? create_y4m : create_with_ffmpeg)(name, place, format, encoding);
  const std::optional<Ratio> rate = writer->even_rate();
  if (!rate) return writer;
  return std::make_unique<EvenRate>(std::move(writer), *rate, name == "-" ? "Y4M" : name, encoding.notice);
}

void refuse_rate(const Path& name) {
  fail<UsageError>(option("input-fps"), " means nothing for ", name.string(),
                   ", which has times of its own. Leave it out.");
}

bool is_pipe(const Path& path) {
  std::error_code absent;
  return path == "-" || std::filesystem::is_other(path, absent);
}

bool is_y4m_name(const Path& path) { return path == "-" || extension_of(path) == ".y4m"; }

bool is_video_name(const Path& path) {
  static const std::set<std::string> known{".mp4", ".m4v",  ".mov", ".mkv", ".webm", ".avi", ".ts",  ".mts", ".m2ts",
                                           ".mpg", ".mpeg", ".flv", ".wmv", ".ogv",  ".mxf", ".nut", ".gif", ".3gp"};
  return is_y4m_name(path) || known.contains(extension_of(path));
}

}  // namespace kinet
