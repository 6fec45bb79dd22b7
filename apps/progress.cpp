#include <fmt/format.h>
#include <kinet/apps/progress.h>
#include <kinet/core/base/environment.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

namespace kinet::apps {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

bool silenced = false;

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

}  // namespace

Console::Console() : terminal_(isatty(STDERR_FILENO) != 0 && !env::is_dumb_terminal()) {}

void Console::silence() { silenced = true; }

void Console::notice(const std::string& line) {
  if (silenced) return;
  const std::lock_guard lock(mutex_);
  std::cerr << (bar_.empty() ? "" : clear_line) + line + "\n" + bar_;
}

void Console::progress(double done, const std::string& status, bool milestone) {
  if (!terminal_ || silenced) {
    if (milestone) notice(status);
    return;
  }
  const int columns = terminal_columns() - 1;  // A bar that wraps cannot be redrawn.
  const int width = std::clamp(columns - static_cast<int>(status.size()) - 3, 5, 30);
  const auto filled = static_cast<int>(std::clamp(done, 0.0, 1.0) * width);
  const std::lock_guard lock(mutex_);
  bar_ = fmt::format("[{:<{}}] {}", std::string(filled, '='), width, status).substr(0, columns);
  std::cerr << clear_line + bar_;
}

void Console::finish() {
  const std::lock_guard lock(mutex_);
  if (!bar_.empty()) std::cerr << '\n';
  bar_.clear();
}

std::string Pace::describe(Time now, int64_t frames, double done) {
  using namespace std::chrono_literals;
  if (samples_.empty() || now - samples_.back().time >= 1s) samples_.push_back({now, frames, done});
  if (samples_.size() < 2) return "";
  // The first sample also counts the frames that only filled the queues.
  while (samples_.size() > 2 && (now - samples_[1].time > 30s || samples_.front().frames == 0)) samples_.pop_front();
  const Sample& from = samples_.front();
  const double seconds = std::chrono::duration<double>(now - from.time).count();
  return fmt::format(", {:.3g} frames/s", std::min(static_cast<double>(frames - from.frames) / seconds, 999.0)) +
         (done > from.done ? ", " + format_duration((1 - done) * seconds / (done - from.done)) + " left" : "");
}

std::string format_duration(double seconds) {
  const auto s = static_cast<int64_t>(std::clamp(seconds, 0.0, 1e15));
  if (s < 60) return fmt::format("{}s", s);
  if (s < 3600) return fmt::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return fmt::format("{}h{:02}m", s / 3600, s / 60 % 60);
  return fmt::format("{}d{:02}h", s / 86400, s / 3600 % 24);
}

}  // namespace kinet::apps
