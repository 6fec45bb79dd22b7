#pragma once

#include <kinet/data/files/output.h>

#include <sstream>

namespace kinet {

/// OUTPUT.partial: where a long job keeps its work, so that it can go on after it was stopped.
class JobFolder {
 public:
  /// `description` has kinet's version, and then a line for each thing that decides the result. Throws `UsageError` if
  /// the folder has the work of a job with another description.
  JobFolder(const Path& output, const std::vector<std::string>& description);

  const Path& path() const { return path_; }
  /// Whether a `ProgressLog` has recorded anything in it.
  bool has_work() const;
  /// Other threads may still be writing there.
  void remove() const;

 private:
  Path path_;
  std::optional<Claim> claim_;
};

/// Lists the pieces of files that a job has finished, with their checksums. A job that goes on keeps them up to the
/// first one that is damaged or missing, and makes the rest again.
class ProgressLog {
 public:
  struct Piece {
    int64_t results = 0;          ///< All that the job has finished with it.
    uint64_t begin = 0, end = 0;  ///< In its file.
  };

  explicit ProgressLog(const Path& job_folder);

  /// The next piece that an earlier run has recorded, if `file` and all the pieces before it are as they were.
  std::optional<Piece> recover(const Path& file);
  /// Recovers every piece of a job that has one file, and returns the last. Without any, that is an empty piece.
  Piece recover_all(const Path& file);
  void commit(const Path& file, const Piece& piece);

 private:
  Path path_;
  std::istringstream earlier_;
  uint64_t recovered_bytes_ = 0;
  std::optional<OutputFile> file_;
};

}  // namespace kinet
