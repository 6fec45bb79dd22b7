#include <kinet/inference/video/frame_sink.h>

namespace kinet {

FrameSink::FrameSink(const OutputSpec& output, const Path& job) : output_(output) {
  if (output.role_of) {
    pending_.emplace(output, job);
  } else {
    require_writable(output);
  }
  if (!job.empty()) progress_.emplace(job);
  thread_ = std::thread([this] { work(); });
}

FrameSink::FrameSink(const OutputSpec& output, VideoFormat format, const VideoEncoding& encoding)
    : output_(output), format_(std::move(format)) {
  if (!is_pipe(output.path)) pending_.emplace(output, encoding.job);
  video_ = create_video(output.path, pending_ ? pending_->path() : output.path, format_, encoding);
  thread_ = std::thread([this] { work(); });
}

FrameSink::~FrameSink() {
  tasks_.close();
  if (thread_.joinable()) thread_.join();
}

void FrameSink::work() try {
  while (const std::optional<std::function<void()>> task = tasks_.receive()) (*task)();
} catch (...) {
  tasks_.close(std::current_exception());
}

void FrameSink::later(const std::string& name, std::function<void()> task) {
  auto write_and_record = [this, file = place_of(name), number = ++count_, task = std::move(task)] {
    if (!pending_ && !video_) require_writable(output_);
    task();
    if (progress_) progress_->commit(file, {number, 0, std::filesystem::file_size(file)});
  };
  if (!tasks_.send(std::move(write_and_record))) tasks_.check();
}

// Results are written in order, so the earlier run's come first, while the thread has nothing to do.
bool FrameSink::skip(const std::string& name, Moment moment) {
  if (count_ > skipped_ || !(video_ ? video_->skip(moment) : progress_ && progress_->recover(place_of(name))))
    return false;
  skipped_ = ++count_;
  return true;
}

void FrameSink::write(const std::string& name, Moment moment, const Frame& frame) {
  if (video_) return video_->write(frame.format ? frame.planes : converter_.planes(frame.picture, format_), moment);
  Image picture = converter_.picture(frame);
  if (limits_bits_ && picture.bits() > 8) {
    Image narrow(picture.size(), picture.channels());
    for (int64_t i = 0; i < static_cast<int64_t>(narrow.byte_count()); ++i)
      narrow.set_level(i, (picture.level(i) + 128) / 257);
    picture = std::move(narrow);
  }
  write_image(place_of(name), picture);
}

void FrameSink::add(const std::string& name, Moment moment, Image picture) {
  later(name, [this, name, moment, frame = Frame{std::move(picture)}] { write(name, moment, frame); });
}

void FrameSink::add(const std::string& name, Moment moment, std::function<SharedFrame()> get) {
  later(name, [this, name, moment, get = std::move(get)] { write(name, moment, *get()); });
}

void FrameSink::add_file(const std::string& name, std::function<void(const Path&)> write) {
  later(name, [this, name, write = std::move(write)] { write(place_of(name)); });
}

void FrameSink::drain() {
  tasks_.close();
  if (thread_.joinable()) thread_.join();
  tasks_.check();
}

int64_t FrameSink::finish() {
  drain();
  if (video_) video_->finish();
  return pending_ ? pending_->finish() : 0;
}

}  // namespace kinet
