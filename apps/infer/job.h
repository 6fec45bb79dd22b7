#pragma once

#include <kinet/apps/command.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/signals.h>
#include <kinet/data/files/job_folder.h>

#include <chrono>

namespace kinet::apps {

/// A line for each thing that decides a result: the version, the flags, and the content of the weights and `files`.
std::vector<std::string> describe_job(const Arguments& arguments, const Path& weights, const std::vector<Path>& files);

/// Work that the same command can continue. If it ends early, its folder stays, unless there is little in it to lose.
class ResumableJob {
 public:
  /// With `always_kept`, the folder stays however little there is.
  ResumableJob(const Path& output, const std::vector<std::string>& description, bool always_kept, Console& console);
  ~ResumableJob();
  ResumableJob(const ResumableJob&) = delete;
  ResumableJob& operator=(const ResumableJob&) = delete;

  const Path& path() const { return folder_.path(); }
  void finish();

 private:
  void leave() const;

  Console& console_;
  JobFolder folder_;
  bool always_kept_;
  bool finished_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  OnEndingSignal on_signal_{[this] { leave(); }};
};

}  // namespace kinet::apps
