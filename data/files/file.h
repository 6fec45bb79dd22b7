#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/error.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Files and folders, with errors that name them.
namespace kinet {

using Path = std::filesystem::path;

/// Throws for the system's `error`, as "cannot ACTION PATH: why. Cure."
[[noreturn]] KINET_API void cannot(const char* action, const Path& path, int error);

/// Calls `decode`, and puts "cannot read PATH: " before its error.
template <class Decode>
auto naming_file(const Path& path, const Decode& decode) try {
  return decode();
} catch (const OutOfMemory& error) {
  fail<OutOfMemory>("cannot read ", path.string(), ": ", error.what());
} catch (const Error& error) {
  fail("cannot read ", path.string(), ": ", error.what());
}

/// The whole of a file or a pipe, of up to 4 GB.
KINET_API std::string read_file(const Path& path);

/// The bytes of a file of any size, which are read as they are used. A pipe is read at once.
class KINET_API MappedFile {
 public:
  explicit MappedFile(const Path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const {
    return mapping_ != nullptr ? std::string_view(static_cast<char*>(mapping_), size_) : read_;
  }

 private:
  void* mapping_ = nullptr;
  size_t size_ = 0;
  std::string read_;
};

/// The lines of a text file, trimmed, without a byte-order mark. Blank ones are kept, so that lines can be numbered.
KINET_API std::vector<std::string> read_lines(const Path& path);

/// Visits the same lines with their white space, in which a tab may stand for an empty cell.
void for_lines(const Path& path, const std::function<void(std::string_view line)>& visit);

/// Whether `a` sorts before `b` when letter case is ignored and digits count as numbers: frame2 before frame10.
KINET_API bool natural_less(std::string_view a, std::string_view b);

struct Listing {
  std::vector<Path> files;
  std::vector<Path> folders;
};

/// A folder's entries in natural order, without the hidden ones.
KINET_API Listing list_folder(const Path& folder);

/// A folder's subfolders, and its files with an extension in any letter case. These two are quicker than `list_folder`
/// where it holds many other entries.
std::vector<Path> subfolders_of(const Path& folder);
std::vector<Path> files_ending_in(const Path& folder, const std::string& extension);

/// Visits `root` and every folder under it, once each, also where links lead in circles.
KINET_API void for_folders(const Path& root, const std::function<void(const Listing&)>& visit);

/// `root / folder` if that is a folder, else `root`. Archives unpack into a folder of their own, and people name either
/// it or the one above.
KINET_API Path inside(const Path& root, const char* folder);

/// These two are also false if the path cannot be examined.
KINET_API bool is_file(const Path& path);
KINET_API bool is_folder(const Path& path);

/// Makes a folder and those above it.
KINET_API void make_folder(const Path& folder);

/// A path as it was typed, with the home folder in place of a leading tilde.
std::string with_home_folder(const std::string& written);

/// The extension in lower case, with its dot.
KINET_API std::string extension_of(const Path& path);

}  // namespace kinet
