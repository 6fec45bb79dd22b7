#include <fcntl.h>
#include <kinet/core/base/error.h>
#include <kinet/data/files/output.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <random>
#include <set>

namespace kinet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished_prefix = ".kinet-unfinished-";

// Processes in different containers, or on different hosts, may have one id.
std::string own_prefix() {
  static const std::string token = text(std::random_device()(), "-", std::random_device()());
  return text(unfinished_prefix, token, "-", getpid(), "-");
}

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

Path through_link(const Path& path) {
  std::error_code ignored;
  const Path linked = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : Path();
  return linked.empty() ? path : linked;
}

std::vector<Path> entries_starting(const Path& folder, std::string_view start) {
  std::error_code ignored;
  std::vector<Path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().native().starts_with(start)) found.push_back(entry.path());
  }
  return found;
}

// Makes a hidden file or folder by `make`, and claims it. Until then, another process may take it for abandoned.
Path claim_unfinished(const Path& folder, std::optional<Claim>& claim, const std::function<void(const Path&)>& make) {
  while (true) {
    Path path = unfinished_in(folder);
    make(path);
    if (!claim.emplace(path).held_by_another() && access(path.c_str(), F_OK) == 0) return path;
  }
}

void remove_entries_starting(const Path& folder, std::string_view start) {
  std::error_code ignored;
  // Under another name, nothing more can be written into it.
  for (const Path& path : entries_starting(folder, start)) {
    fs::rename(path, path.native() + "-gone", ignored);
    fs::remove_all(path.native() + "-gone", ignored);
  }
}

// Only root may give a file away, so the owner is kept only if that is allowed.
void copy_mode(const Path& from, const Path& to) {
  struct stat status {};
  if (stat(from.c_str(), &status) != 0) return;
  [[maybe_unused]] const int refused = chown(to.c_str(), geteuid() == 0 ? status.st_uid : geteuid(), status.st_gid);
  chmod(to.c_str(), status.st_mode & 0777);
}

void move_into_place(const Path& from, const Path& to) {
  copy_mode(to, from);
  if (std::rename(from.c_str(), to.c_str()) != 0) cannot("write", to, errno);
}

void write_pieces(OutputFile& file, const std::vector<std::string_view>& pieces) {
  for (const std::string_view piece : pieces) file.write(piece);
  file.sync();
}

}  // namespace

Path unfinished_in(const Path& folder) {
  static std::atomic<uint64_t> serial = 0;
  return folder / text(own_prefix(), serial++);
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
  std::optional<OutputFile> file;
  if (fs::is_other(path, ignored))
    return write_pieces(file.emplace(path), pieces);  // A pipe or a device is not replaced.

  const Path target = through_link(path);
  std::optional<Claim> claim;
  const Path unfinished =
      claim_unfinished(folder_of(target), claim, [&](const Path& name) { file.emplace(name, 0, path); });
  try {
    copy_mode(target, unfinished);
    write_pieces(file.value(), pieces);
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

Claim::Claim(const Path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
      held_(flock(descriptor_, LOCK_EX | LOCK_NB) == 0),
      held_by_another_(!held_ && errno == EWOULDBLOCK) {}

Claim::~Claim() {
  if (descriptor_ >= 0) close(descriptor_);
}

PendingOutput::PendingOutput(OutputSpec output, const Path& job_folder)
    : output_(std::move(output)), target_(through_link(output_.path)) {
  require_writable(output_);
  if (!target_.has_filename()) target_ = target_.parent_path();
  if (output_.role_of) make_folder(folder_of(target_));
  const auto make = [&](const Path& name) {
    const bool becomes_output = output_.role_of && !is_folder(target_);
    if (mkdir(name.c_str(), becomes_output ? 0777 : 0700) != 0 && errno != EEXIST) cannot("write", output_.path, errno);
  };
  if (job_folder.empty()) {
    hidden_ = claim_unfinished(is_folder(target_) ? target_ : folder_of(target_), claim_, make);
  } else {
    make(hidden_ = job_folder / name_in_job);
    remove_abandoned_files(hidden_);
  }
}

PendingOutput::~PendingOutput() {
  std::error_code ignored;
  if (claim_) fs::remove_all(hidden_, ignored);
}

int64_t PendingOutput::finish() const {
  require_writable(output_);
  const std::vector<Path> made = list_folder(hidden_).files;
  for (const Path& file : made) mark_as_written(file);
  if (!output_.role_of || !is_folder(target_)) {
    move_into_place(path(), target_);
    return 0;
  }
  const std::vector<Path> earlier = list_folder(target_).files;
  std::set<Path> replaced;
  for (const Path& file : made) require_writable({*replaced.insert(target_ / file.filename()).first, false});
  for (const Path& file : made) move_into_place(file, target_ / file.filename());
  int64_t deleted = 0;
  for (const Path& file : output_.deletes_other_results ? earlier : std::vector<Path>()) {
    if (!replaced.contains(file) && output_.role_of(file) == OutputSpec::result) deleted += fs::remove(file) ? 1 : 0;
  }
  return deleted;
}

void remove_unfinished_files(const Path& folder) { remove_entries_starting(folder, unfinished_prefix); }
void remove_own_unfinished_files(const Path& folder) { remove_entries_starting(folder, own_prefix()); }

void remove_abandoned_files(const Path& folder) {
  std::error_code ignored;
  for (const Path& path : entries_starting(folder, unfinished_prefix)) {
    if (const Claim claim(path); claim.held()) fs::remove_all(path, ignored);
  }
}

}  // namespace kinet
