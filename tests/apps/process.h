#pragma once

#include <kinet/tests/support/support.h>
#include <sys/types.h>

namespace kinet::testing {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& rest);

/// One of kinet's commands, with no GPU visible.
Words command(const std::string& name);
/// The same from `make emulated`, with four GPUs.
Words emulated_command(const std::string& name);

struct Outcome {
  int status;  ///< 128 plus the number of a signal that ended it.
  std::string out;
  std::string err;
  int64_t resident_kb;  ///< At its peak.

  ::testing::AssertionResult succeeded() const;
  /// Whether it ended with this status and a single error that holds every one of `parts`.
  ::testing::AssertionResult failed(int expected, const std::vector<std::string>& parts) const;
};

/// A child process, which is ended if it outlives this.
class Process {
 public:
  explicit Process(const Words& words);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }
  bool running();
  void signal(int number);
  /// Polls `condition`. Throws if the process ends first, or five minutes pass.
  void wait_until(const std::function<bool()>& condition);
  /// Waits until the run in `folder` has logged so many steps.
  void wait_for_step(const Path& folder, int64_t step);
  Outcome wait();

 private:
  TemporaryFolder streams_;
  pid_t id_ = 0;
  std::optional<int> status_;
  int64_t resident_kb_ = 0;
};

inline Outcome run(const Words& words) { return Process(words).wait(); }

/// Flags for a real IFRNet run that is as small as can be, into `folder`.
Words small_run(const Path& folder, int steps);

}  // namespace kinet::testing
