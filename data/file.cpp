#include <fcntl.h>
#include <kinet/core/error.h>
#include <kinet/core/parse.h>
#include <kinet/data/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <set>

namespace kinet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished_prefix = ".kinet-unfinished-";

[[noreturn]] void cannot(const char* action, const Path& path, int error) {
  const char* cure = "";
  if (error == ENOENT || error == ENOTDIR) cure = " Check the path.";
  if (error == EACCES || error == EPERM || error == EROFS) cure = " Check the permissions, or choose another place.";
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) cure = " Free some space, or choose another place.";
  if (error == EISDIR) cure = " Name a file.";
  fail("cannot ", action, " ", path.string(), ": ", std::generic_category().message(error), ".", cure);
}

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

// Removes the leading digits from `word`, and returns them without leading zeros.
std::string_view take_number(std::string_view& word) {
  const std::string_view digits(word.begin(), std::find_if_not(word.begin(), word.end(), is_digit));
  word.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

void write_pieces(const Path& path, const std::vector<std::string_view>& pieces, const Path& shown) {
  OutputFile file(path, 0, shown);
  for (const std::string_view piece : pieces) file.write(piece);
  file.sync();
}

}  // namespace

std::string read_file(const Path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) cannot("read", path, errno);
  std::string bytes;
  std::error_code unknown;
  if (const uintmax_t size = fs::file_size(path, unknown); !unknown) bytes.reserve(size);
  std::array<char, 65536> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) bytes.append(piece.data(), count);
  if (std::ferror(file.get()) != 0) cannot("read", path, errno);
  return bytes;
}

std::vector<std::string> read_lines(const Path& path) {
  const std::string bytes = read_file(path);
  if (bytes.find('\0') != std::string::npos) {
    fail("cannot read ", path.string(), ": it is not plain text. If it is a list in UTF-16, save it as UTF-8.");
  }
  const std::string_view content = std::string_view(bytes).substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  std::vector<std::string> lines = split(content, content.find('\n') == std::string_view::npos ? '\r' : '\n');
  for (std::string& line : lines) line = std::string(trim(line));
  return lines;
}

bool natural_less(std::string_view a, std::string_view b) {
  const bool on_a_tie = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view left = take_number(a);
      const std::string_view right = take_number(b);
      if (left != right) return std::pair(left.size(), left) < std::pair(right.size(), right);
    } else {
      if (lower(a[0]) != lower(b[0])) return lower(a[0]) < lower(b[0]);
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? on_a_tie : a.empty();
}

Listing list_folder(const Path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with('.')) continue;
    std::error_code unknown;
    (entry->is_directory(unknown) ? listing.folders : listing.files).push_back(entry->path());
  }
  if (error) cannot("list", folder, error.value());
  for (std::vector<Path>* paths : {&listing.files, &listing.folders}) {
    const size_t shared = folder.native().size();
    std::sort(paths->begin(), paths->end(), [&](const Path& a, const Path& b) {
      return natural_less(std::string_view(a.native()).substr(shared), std::string_view(b.native()).substr(shared));
    });
  }
  return listing;
}

void for_folders(const Path& root, const std::function<void(const Listing&)>& visit) {
  std::set<Path> visited;
  for (std::vector<Path> waiting{root}; !waiting.empty();) {
    const Path folder = std::move(waiting.back());
    waiting.pop_back();
    std::error_code unknown;
    if (!visited.insert(std::filesystem::canonical(folder, unknown)).second) continue;
    const Listing listing = list_folder(folder);
    visit(listing);
    waiting.insert(waiting.end(), listing.folders.rbegin(), listing.folders.rend());
  }
}

Path inside(const Path& root, const char* folder) { return is_folder(root / folder) ? root / folder : root; }

bool is_file(const Path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown) && !is_folder(path);
}

bool is_folder(const Path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

void make_folder(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) cannot("create the folder", folder, error.value());
}

std::string extension_of(const Path& path) {
  std::string extension = path.extension();
  std::transform(extension.begin(), extension.end(), extension.begin(), lower);
  return extension;
}

OutputFile::OutputFile(const Path& path, uint64_t keep, const Path& shown)
    : shown_(shown.empty() ? path : shown),
      descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) cannot("write", shown_, errno);
  // Pipes and terminals cannot be cut or synced, and say so with EINVAL.
  if (ftruncate(descriptor_, static_cast<off_t>(keep)) != 0 && errno != EINVAL) {
    const int error = errno;
    close(descriptor_);
    cannot("write", shown_, error);
  }
}

OutputFile::~OutputFile() { close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) cannot("write", shown_, errno);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) cannot("write", shown_, errno);
}

void write_file(const Path& path, const std::vector<std::string_view>& pieces) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) return write_pieces(path, pieces, path);  // A pipe or a device is not replaced.

  const Path linked = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : Path();
  const Path& target = linked.empty() ? path : linked;
  static std::atomic<uint64_t> serial = 0;
  const Path unfinished = folder_of(target) / text(unfinished_prefix, getpid(), "-", serial++);
  try {
    write_pieces(unfinished, pieces, path);
    if (std::rename(unfinished.c_str(), target.c_str()) != 0) cannot("write", path, errno);
  } catch (...) {
    fs::remove(unfinished, ignored);
    throw;
  }
  // The new name survives a power cut once its folder is synced. Some file systems do not allow that.
  if (const int folder = open(folder_of(target).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

void require_writable(const Path& path) {
  if (is_folder(path)) cannot("write", path, EISDIR);
  if (!is_folder(folder_of(path))) {
    fail("cannot write ", path.string(), ": there is no folder ", folder_of(path).string(), ". Create it first.");
  }
  if (access((is_file(path) ? path : folder_of(path)).c_str(), W_OK) != 0) cannot("write", path, errno);
}

void remove_unfinished_files(const Path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().native().starts_with(unfinished_prefix)) fs::remove(entry.path(), ignored);
  }
}

}  // namespace kinet
