#pragma once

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

/// "45s", "12m05s", "3h20m" or "2d04h".
std::string format_duration(double seconds);

}  // namespace kinet::apps
