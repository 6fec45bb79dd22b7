#include <kinet/inference/video/clip_tags.h>
#include <kinet/inference/video/frame_source.h>

#include <algorithm>
#include <utility>

namespace kinet {

FrameSource::FrameSource(std::vector<Path> pictures, Ratio rate, Excerpt excerpt, Notice notice)
    : pictures_(std::move(pictures)),
      rate_(rate),
      excerpt_(excerpt),
      next_picture_(static_cast<int64_t>(std::min(excerpt.start * rate.value(), 1e15))),
      levels_(std::in_place, pictures_, std::move(notice)) {}

FrameSource::FrameSource(std::unique_ptr<VideoReader> video, Excerpt excerpt)
    : video_(std::move(video)), format_(video_->format()), rate_(format_->rate), excerpt_(excerpt) {}

FrameSource::~FrameSource() {
  ready_.close();
  thread_.join();
}

double FrameSource::seconds() const {
  const double whole = video_ ? video_->seconds() : static_cast<double>(pictures_.size()) / rate_.value();
  return std::clamp(whole - excerpt_.start, 0.0, excerpt_.duration);
}

Metadata FrameSource::metadata() const { return video_ ? video_->metadata() : video_metadata_of(tags_); }

PictureTags FrameSource::lasting_tags() const {
  return {.lasting = format_ ? picture_tags_of(*format_, {}).lasting : tags_.lasting};
}

PictureTags FrameSource::tags() const { return video_ ? picture_tags_of(*format_, video_->metadata()) : tags_; }

std::optional<Frame> FrameSource::read() {
  if (video_) {
    const std::optional<VideoFrame> decoded = video_->read();
    if (!decoded) return std::nullopt;
    Frame frame(decoded->planes, PixelLayout(*format_));
    frame.moment = decoded->moment;
    return frame;
  }
  if (next_picture_ >= std::ssize(pictures_)) return std::nullopt;
  const int64_t index = next_picture_++;
  Page page = read_page(pictures_[index]);
  if (size_ == Size()) tags_ = page.tags;
  tags_.note_later(page.tags);
  Frame frame(levels_->image_of(std::move(page)));
  frame.moment = {static_cast<double>(index) / rate_.value(), 1 / rate_.value()};
  frame.file = pictures_[index];
  if (size_ != Size() && frame.size() != size_) {
    fail("the frames differ in size: ", pictures_[index - 1].string(), " is ", size_, " and ", frame.file.string(),
         " is ", frame.size(), ". Resize or crop one of them.");
  }
  size_ = frame.size();
  return frame;
}

// In a screen recording, a frame may stand for long: across the start of the excerpt, or across its end.
void FrameSource::send_excerpt() {
  const double period = 1 / rate_.value();
  const double tolerance = std::min(time_tolerance, period / 4);
  int64_t count = 0;
  const auto send = [&](Frame frame) {
    frame.index = count++;
    return ready_.send(std::make_shared<const Frame>(std::move(frame)));
  };
  std::optional<Frame> held;
  for (std::optional<Frame> frame; (frame = read());) {
    const double time = frame->moment.time -= excerpt_.start;
    const bool ended = time >= excerpt_.duration - tolerance;
    if (held && held->moment.time < -tolerance) {
      held->moment.time = 0;
      if (time < period + tolerance && !ended) held.reset();
    }
    if (held && ended) {
      const double length = time - held->moment.time;
      held->moment.duration = length > 1.5 * period ? excerpt_.duration - held->moment.time : length;
    }
    if ((held && !send(*std::exchange(held, std::nullopt))) || ended) return;
    const bool early = time < -tolerance && excerpt_.start > 0;
    if (!early) frame->moment.time = std::max(time, 0.0);
    if (early || std::isfinite(excerpt_.duration)) {
      held = std::move(frame);
    } else if (!send(std::move(*frame))) {
      return;
    }
  }
  if (held && held->moment.time >= 0) send(std::move(*held));
}

void FrameSource::work() try {
  send_excerpt();
  ready_.close();
} catch (...) {
  ready_.close(std::current_exception());
}

SharedFrame FrameSource::peek() {
  if (!peeked_) peeked_ = ready_.receive().value_or(nullptr);
  if (!peeked_) ready_.check();
  return peeked_;
}

SharedFrame FrameSource::next() {
  peek();
  return std::exchange(peeked_, nullptr);
}

}  // namespace kinet
