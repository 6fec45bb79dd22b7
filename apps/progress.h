#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>

namespace kinet::apps {

/// Standard error: notices, under which a terminal shows a bar. Any thread may call it.
class Console {
 public:
  Console();

  /// Silences every console from now on. Call it before any thread starts.
  static void silence();

  void notice(const std::string& line);
  /// Elsewhere than on a terminal, `status` is printed as a plain line, and only if it is a `milestone`.
  void progress(double done, const std::string& status, bool milestone);
  /// Leaves the bar as it stands.
  void finish();

 private:
  bool terminal_;
  std::mutex mutex_;
  std::string bar_;
};

/// The speed of a job over its last half minute or so, since a resumed one races through its first frames.
class Pace {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// ", 8.3 frames/s, 1m40s left", without the time if `done` is 0, and empty in the first second.
  std::string describe(Time now, int64_t frames, double done);

 private:
  struct Sample {
    Time time;
    int64_t frames;
    double done;
  };
  std::deque<Sample> samples_;  // A second or more apart.
};

/// "45s", "12m05s", "3h20m" or "2d04h".
std::string format_duration(double seconds);

}  // namespace kinet::apps
