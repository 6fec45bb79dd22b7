#include <kinet/data/files/ownership.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <set>

namespace kinet {
namespace {

constexpr const char* mark_attribute = "user.kinet.written";

using Inode = std::pair<dev_t, ino_t>;

struct TrackedInputs {
  std::atomic<bool> tracking = false;
  std::mutex mutex;
  std::set<Inode> inodes;
};

TrackedInputs& tracked_inputs() {
  static auto* const inputs = new TrackedInputs;  // Threads may still read files while the process exits.
  return *inputs;
}

// Only a regular file loses something by being written.
std::optional<Inode> inode_of(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return Inode{status.st_dev, status.st_ino};
}

bool is_input(const Path& path) {
  const std::optional<Inode> inode = inode_of(path);
  const std::lock_guard lock(tracked_inputs().mutex);
  return inode && tracked_inputs().inodes.contains(*inode);
}

// Empty if there is no such file. An edit or a copy has another stamp.
std::string stamp_of(const Path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return "";
  return text(status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec, " ");
}

void require_writable_file(const Path& path, bool named_by_user) {
  if (is_input(path))
    fail<UsageError>("the output would overwrite the input ", path.string(), ". Give it another name.");
  if (is_folder(path)) cannot("write", path, EISDIR);
  if (!named_by_user && !stamp_of(path).empty() && !job_that_wrote(path)) {
    fail<UsageError>("the results would replace ", path.string(),
                     ", which is not known to be kinet's own. Give another folder, or move that file away.");
  }
  const Path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!is_folder(folder))
    fail("cannot write ", path.string(), ": there is no folder ", folder.string(), ". Create it first.");
  if (access((is_file(path) ? path : folder).c_str(), W_OK) != 0) cannot("write", path, errno);
}

}  // namespace

void require_writable(const OutputSpec& output) {
  if (!output.role_of) return require_writable_file(output.path, output.named_by_user);
  if (is_file(output.path)) fail("cannot write files into ", output.path.string(), ": it is a file. Name a folder.");
  for (const Path& file : is_folder(output.path) ? list_folder(output.path).files : std::vector<Path>()) {
    const OutputSpec::Role role = output.role_of(file);
    if (role == OutputSpec::result) require_writable_file(file, false);
    if (role != OutputSpec::similar) continue;
    fail<UsageError>("the results would mix with ", is_input(file) ? "the input's frames" : "others", " in ",
                     output.path.string(), ", such as ", file.filename().string(),
                     ". Give another folder, or move those away.");
  }
}

void track_inputs() { tracked_inputs().tracking = true; }

void note_input(const Path& path) {
  const std::optional<Inode> inode = tracked_inputs().tracking ? inode_of(path) : std::nullopt;
  if (!inode) return;
  const std::lock_guard lock(tracked_inputs().mutex);
  tracked_inputs().inodes.insert(*inode);
}

void mark_as_written(const Path& path, const std::string& job) {
  const std::string mark = stamp_of(path) + job;
  lsetxattr(path.c_str(), mark_attribute, mark.data(), mark.size(), 0);
}

std::optional<std::string> job_that_wrote(const Path& path) {
  std::array<char, 256> bytes{};
  const ssize_t count = lgetxattr(path.c_str(), mark_attribute, bytes.data(), bytes.size());
  const std::string mark(bytes.data(), std::max<ssize_t>(count, 0));
  const std::string stamp = stamp_of(path);
  return !stamp.empty() && mark.starts_with(stamp) ? std::optional(mark.substr(stamp.size())) : std::nullopt;
}

}  // namespace kinet
