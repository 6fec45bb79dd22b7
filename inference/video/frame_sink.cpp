#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/video/frame_sink.h>

namespace kinet {

FrameSink::FrameSink(const OutputSpec& output, const Path& job) : output_(output) {
  if (output.role_of) {
    pending_.emplace(output, job);
  } else {
    require_writable(output);
  }
  if (!job.empty()) progress_.emplace(job);
}

FrameSink::FrameSink(const OutputSpec& output, VideoFormat format, const VideoEncoding& encoding)
    : output_(output), format_(std::move(format)) {
  if (!is_pipe(output.path)) pending_.emplace(output, encoding.job);
  video_ = create_video(output.path, pending_ ? pending_->path() : output.path, format_, encoding);
}

void FrameSink::later(const std::string& name, std::function<void()> task) {
  thread_.add([this, file = place_of(name), number = ++count_, task = std::move(task)] {
    if (!pending_ && !video_) require_writable(output_);
    task();
    if (progress_) progress_->commit(file, {number, 0, std::filesystem::file_size(file)});
  });
}

// Results are written in order, so the earlier run's come first, while the thread has nothing to do.
bool FrameSink::skip(const std::string& name, Moment moment) {
  if (count_ > skipped_ || !(video_ ? video_->skip(moment) : progress_ && progress_->recover(place_of(name))))
    return false;
  skipped_ = ++count_;
  return true;
}

void FrameSink::write(const std::string& name, Moment moment, const Frame& frame) {
  if (video_ && frame.layout.is_video()) return video_->write(frame.data, moment);
  if (video_)
    return video_->write(pixels_.write({pixels_.read(frame, format_.alpha)}, PixelLayout(format_)).pixels, moment);
  Image image = pixels_.to_image(frame);
  if (limits_bits_ && image.bits() > 8) {
    Image narrow(image.size(), image.channels());
    for (int64_t i = 0; i < static_cast<int64_t>(narrow.byte_count()); ++i)
      narrow.set_level(i, (image.level(i) + 128) / 257);
    image = std::move(narrow);
  }
  std::string file = encode_image(image, image_format_for(place_of(name)));
  if (tags_) (lost_tags_ ? *lost_tags_ : lost_tags_.emplace()).merge(add_tags(file, *tags_));
  write_file(place_of(name), {file});
}

void FrameSink::add(const std::string& name, Moment moment, const Image& image) {
  later(name, [this, name, moment, frame = Frame(image)] { write(name, moment, frame); });
}

void FrameSink::add(const std::string& name, Moment moment, std::function<SharedFrame()> get) {
  later(name, [this, name, moment, get = std::move(get)] { write(name, moment, *get()); });
}

void FrameSink::add_file(const std::string& name, std::function<void(const Path&)> write) {
  later(name, [this, name, write = std::move(write)] { write(place_of(name)); });
}

int64_t FrameSink::finish() {
  drain();
  if (video_) video_->finish();
  return pending_ ? pending_->finish() : 0;
}

}  // namespace kinet
