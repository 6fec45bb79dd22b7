#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Files and folders, with errors that name them.
namespace kinet {

using Path = std::filesystem::path;

/// The whole of a file or a pipe.
std::string read_file(const Path& path);

/// The lines of a text file, trimmed, without a byte-order mark. Blank ones are kept, so that lines can be numbered.
std::vector<std::string> read_lines(const Path& path);

/// Whether `a` sorts before `b` when letter case is ignored and digits count as numbers: frame2 before frame10.
bool natural_less(std::string_view a, std::string_view b);

struct Listing {
  std::vector<Path> files;
  std::vector<Path> folders;
};

/// A folder's entries in natural order, without the hidden ones.
Listing list_folder(const Path& folder);

/// Visits `root` and every folder under it, once each, also where links lead in circles.
void for_folders(const Path& root, const std::function<void(const Listing&)>& visit);

/// `root / folder` if that is a folder, else `root`. Archives unpack into a folder of their own, and people name either
/// it or the one above.
Path inside(const Path& root, const char* folder);

/// False also if the path cannot be examined.
bool is_file(const Path& path);
bool is_folder(const Path& path);

/// Makes a folder and those above it.
void make_folder(const Path& folder);

/// In lower case, with its dot.
std::string extension_of(const Path& path);

/// An open file that is written without buffering.
class OutputFile {
 public:
  /// Creates the file, or keeps its first `keep` bytes and continues from there. Errors call it `shown`, if given.
  explicit OutputFile(const Path& path, uint64_t keep = 0, const Path& shown = {});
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
/// and an earlier file stays until then.
void write_file(const Path& path, const std::vector<std::string_view>& pieces);

/// Throws now if `write_file` could not create `path`, so that no work is done in vain.
void require_writable(const Path& path);

/// Deletes what `write_file` left in `folder` when its process was killed. No writer may be at work there.
void remove_unfinished_files(const Path& folder);

}  // namespace kinet
