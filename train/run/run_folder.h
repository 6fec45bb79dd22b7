#pragma once

#include <kinet/core/base/notice.h>
#include <kinet/data/files/output.h>
#include <kinet/train/run/checkpoint.h>
#include <kinet/train/run/folder_lock.h>
#include <kinet/train/run/tensorboard.h>

namespace kinet {

using Scalars = std::vector<std::pair<std::string, double>>;

/// A run's files. While it lives, no other process can take the folder.
class RunFolder {
 public:
  /// For a new run: `out`, which must hold none, or if that is empty the first free one of runs/MODEL, runs/MODEL-2...
  static std::unique_ptr<RunFolder> create(const Path& out, const std::string& model);
  /// Throws if its checkpoint is no longer the one that has this stamp, unless that is empty.
  static std::unique_ptr<RunFolder> reopen(const Path& path, const std::string& stamp);

  const Path& path() const { return path_; }

  /// Opens the logs, and drops what they say about steps after `done`: those will be run again.
  void start_logs(int64_t done);
  void log(int64_t step, const Scalars& scalars);
  void save_preview(int64_t step, const Image& image);

  /// Finds the folder if it has been moved. If it is gone, makes a new one and returns true: the run should be saved.
  bool follow(const Notice& notice);

  /// The checkpoint, then the weights. The checkpoint of an earlier step is kept as the previous one.
  void save(const Checkpoint& checkpoint);
  /// Saves the weights too, but leaves the latest checkpoint as it is.
  void save_diverged(const Checkpoint& checkpoint);
  void save_best(const TrainSettings& settings, const NamedTensors& weights) const;
  /// Puts the previous checkpoint in the latest's place, with these settings. Returns its step, if there is one.
  std::optional<int64_t> go_back(const TrainSettings& settings);

 private:
  RunFolder(Path path, std::unique_ptr<FolderLock> lock);
  /// Has `write` work in the folder itself, which its name may no longer lead to. Errors give the name.
  void in_folder(const std::function<void(const Path& folder)>& write) const;

  Path path_;
  std::unique_ptr<FolderLock> lock_;
  std::optional<int64_t> saved_step_;
  std::optional<OutputFile> metrics_;
  std::optional<EventFile> events_;
};

}  // namespace kinet
