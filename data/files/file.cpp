#include <fcntl.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/files/file.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/natural_order.h>
#include <kinet/data/files/ownership.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <dirent.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <set>

namespace kinet {
namespace {

namespace fs = std::filesystem;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

// Removes the leading digits from `word`, and returns them without leading zeros.
std::string_view take_number(std::string_view& word) {
  const std::string_view digits(word.begin(), std::find_if_not(word.begin(), word.end(), is_digit));
  word.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

Listing list_some(const Path& folder, const std::function<bool(std::string_view)>& takes_file) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  if (!entries) cannot("list", folder, errno);
  std::array<std::vector<std::string>, 2> names;  // Of the files, and of the folders.
  for (const dirent* entry = nullptr; errno = 0, (entry = readdir(entries.get())) != nullptr;) {
    if (entry->d_name[0] == '.') continue;
    const bool leads_on = entry->d_type == DT_DIR || (entry->d_type != DT_REG && is_folder(folder / entry->d_name));
    if (leads_on || takes_file(entry->d_name)) names.at(leads_on ? 1 : 0).emplace_back(entry->d_name);
  }
  if (errno != 0) cannot("list", folder, errno);
  const auto paths_of = [&](std::vector<std::string>& list) {
    sort_naturally(list);
    std::vector<Path> paths;
    paths.reserve(list.size());
    for (const std::string& name : list) paths.push_back(folder / name);
    return paths;
  };
  return {paths_of(names[0]), paths_of(names[1])};
}

}  // namespace

void cannot(const char* action, const Path& path, int error) {
  const char* cure = "";
  if (error == ENOENT || error == ENOTDIR) cure = " Check the path.";
  if (error == EACCES || error == EPERM || error == EROFS) cure = " Check the permissions, or choose another place.";
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) cure = " Free some space, or choose another place.";
  if (error == EISDIR) cure = " Name a file.";
  fail("cannot ", action, " ", path.string(), ": ", std::generic_category().message(error), ".", cure);
}

std::string read_file(const Path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) cannot("read", path, errno);
  note_input(path);
  std::string bytes;
  std::error_code unknown;
  const auto require_room = [&](uintmax_t size) {
    if (size > limits::whole_file_bytes)
      fail("cannot read ", path.string(), ": it is over the limit of 4 GB. Check that it is the right file.");
  };
  if (const uintmax_t size = fs::file_size(path, unknown); !unknown) {
    require_room(size);
    bytes.reserve(size);
  }
  std::array<char, 65536> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    require_room(bytes.size() + count);
    bytes.append(piece.data(), count);
  }
  if (std::ferror(file.get()) != 0) cannot("read", path, errno);
  return bytes;
}

MappedFile::MappedFile(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) cannot("read", path, errno);
    note_input(path);
    size_ = status.st_size;
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (mapping != MAP_FAILED) mapping_ = mapping;  // NOLINT(performance-no-int-to-ptr)
  }
  if (mapping_ == nullptr) read_ = read_file(path);
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
}

void for_lines(const Path& path, const std::function<void(std::string_view line)>& visit) {
  const std::string bytes = read_file(path);
  if (bytes.find('\0') != std::string::npos) {
    fail("cannot read ", path.string(), ": it is not plain text. If it is a list in UTF-16, save it as UTF-8.");
  }
  const std::string_view content = std::string_view(bytes).substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  const char ending = content.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (size_t start = 0, end = 0; start <= content.size(); start = end + 1) {
    end = std::min(content.find(ending, start), content.size());
    visit(content.substr(start, end - start));
  }
}

std::vector<std::string> read_lines(const Path& path) {
  std::vector<std::string> lines;
  for_lines(path, [&](std::string_view line) { lines.emplace_back(trim(line)); });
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
  return list_some(folder, [](std::string_view) { return true; });
}

std::vector<Path> subfolders_of(const Path& folder) {
  return list_some(folder, [](std::string_view) { return false; }).folders;
}

std::vector<Path> files_ending_in(const Path& folder, const std::string& extension) {
  return list_some(folder, [&](std::string_view name) { return lower_case(std::string(name)).ends_with(extension); })
      .files;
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

std::string with_home_folder(const std::string& written) {
  return written == "~" || written.starts_with("~/") ? env::home() + written.substr(1) : written;
}

std::string extension_of(const Path& path) { return lower_case(path.extension()); }

}  // namespace kinet
