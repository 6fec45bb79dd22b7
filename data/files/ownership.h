#pragma once

#include <kinet/data/files/file.h>

#include <optional>

// Which files a command may write. It never replaces one of its own inputs, and it replaces or deletes only what the
// user has named or kinet has written.
namespace kinet {

/// A file, or a folder of files, that a command is to write.
struct OutputSpec {
  /// What a file that is already in the folder has to do with the results.
  enum Role : uint8_t { unrelated, similar, result };

  Path path;
  bool named_by_user = true;  ///< False if the command has made up the name.
  /// Null unless the output is a folder. A `similar` file would be taken for one of the results.
  std::function<Role(const Path& file)> role_of = nullptr;
  bool deletes_other_results = false;  ///< They would read as the end of a numbered sequence.
};

/// Throws unless the command may write `output` and can. Call it before the work, so that none is done in vain, and
/// again before the output takes its place, when all the inputs are known.
void require_writable(const OutputSpec& output);

/// From now on, `note_input` remembers files. The commands call this when they start.
void track_inputs();
/// Every reader calls this. The file is known by its inode, so links to it count too.
void note_input(const Path& path);

/// Notes in an extended attribute that kinet wrote this file or folder, for the job that has this key.
void mark_as_written(const Path& path, const std::string& job = "");
/// The key that `mark_as_written` gave the file. Nothing if the file has been changed or copied since, or its file
/// system has no extended attributes.
std::optional<std::string> job_that_wrote(const Path& path);

}  // namespace kinet
