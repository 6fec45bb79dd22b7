#pragma once

#include <kinet/data/files/ownership.h>

#include <optional>

// Writing files so that a failure leaves no part of one, and harms none.
namespace kinet {

/// An open file that is written without buffering.
class OutputFile {
 public:
  /// Creates the file, or keeps its first `keep` bytes and continues from there. Errors call it `shown`, if given.
  explicit OutputFile(const Path& path, uint64_t keep = 0, const Path& shown = {});
  /// Takes over an open descriptor.
  OutputFile(int descriptor, Path shown) : shown_(std::move(shown)), descriptor_(descriptor) {}
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  /// Returns once what was written is on the disk.
  void sync();

 private:
  Path shown_;
  int descriptor_;
};

/// Writes the pieces one after another. The file appears whole or not at all, also after a crash or on a full disk,
/// and an earlier file stays until then. It keeps that file's mode.
void write_file(const Path& path, const std::vector<std::string_view>& pieces);

/// Marks a file or a folder as in use, for as long as this and its process live.
class Claim {
 public:
  explicit Claim(const Path& path);
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  bool held() const { return held_; }
  bool held_by_another() const { return held_by_another_; }

 private:
  int descriptor_;
  bool held_;  // Some file systems have no locks, and then neither is true.
  bool held_by_another_;
};

/// A file or a folder of files that is made out of sight. It takes its place on `finish`, and is deleted otherwise.
class PendingOutput {
 public:
  static constexpr const char* name_in_job = "output";

  /// If `job_folder` is given, the output is made in that, where it also stays if it is not finished.
  explicit PendingOutput(OutputSpec output, const Path& job_folder = {});
  ~PendingOutput();
  PendingOutput(const PendingOutput&) = delete;
  PendingOutput& operator=(const PendingOutput&) = delete;

  /// Where to write. A file has its final name there.
  Path path() const { return output_.role_of ? hidden_ : hidden_ / output_.path.filename(); }
  /// Returns how many results of an earlier job it has deleted from the folder.
  int64_t finish() const;

 private:
  OutputSpec output_;
  Path target_;  // Where a link leads.
  Path hidden_;
  std::optional<Claim> claim_;  // Of a hidden folder of its own.
};

/// A name in `folder` that no other process will choose, and that marks a file as unfinished.
Path unfinished_in(const Path& folder);

/// Deletes what writers left in `folder` when they were killed. No writer may be at work there.
void remove_unfinished_files(const Path& folder);
/// Deletes what this process is writing in `folder`.
void remove_own_unfinished_files(const Path& folder);
/// Deletes what the writers that have gone left in `folder`, while others may be at work.
void remove_abandoned_files(const Path& folder);

}  // namespace kinet
