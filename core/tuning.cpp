#include <kinet/core/base/parse.h>
#include <kinet/core/stream_backend.h>

#include <filesystem>
#include <fstream>

namespace kinet {

// The file has a line for each work: the work, its choice and any failure, each followed by a tab. Lines are only ever
// appended, so processes need no lock, and the last for a work holds. If the file cannot be written, the next process
// tunes again.
class ChoiceFile {
 public:
  struct Entry {
    std::string choice, failure;
  };

  explicit ChoiceFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::optional<Entry> find(const std::string& work) {
    const std::lock_guard lock(mutex_);
    if (!entries_.contains(work)) read_new_lines();
    const auto found = entries_.find(work);
    return found != entries_.end() ? std::optional(found->second) : std::nullopt;
  }

  Entry add(const std::string& work, const Entry& entry, const std::optional<std::string>& replaced) {
    const std::lock_guard lock(mutex_);
    read_new_lines();
    if (entries_.contains(work) && entries_[work].choice != replaced) return entries_[work];
    std::error_code unwritable;
    std::filesystem::create_directories(path_.parent_path(), unwritable);
    std::ofstream(path_, std::ios::app) << text(work, '\t', entry.choice, '\t', entry.failure, "\t\n");
    return entries_[work] = entry;
  }

 private:
  void read_new_lines() {
    std::ifstream file(path_);
    file.seekg(bytes_read_);
    for (std::string line; std::getline(file, line) && !file.eof(); bytes_read_ += std::ssize(line) + 1) {
      if (const std::vector<std::string> fields = split(line, '\t'); fields.size() == 4)
        entries_[fields[0]] = {fields[1], fields[2]};
    }
  }

  std::mutex mutex_;
  std::filesystem::path path_;
  std::streamoff bytes_read_ = 0;
  std::map<std::string, Entry> entries_;
};

void Tuning::share(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<ChoiceFile>> files;
  const std::lock_guard lock(mutex);
  if (!files[path]) files[path] = std::make_shared<ChoiceFile>(path);
  file_ = files[path];
  recalls = true;
}

void Tuning::start_afresh() {
  enabled = recalls = true;
  file_ = std::make_shared<ChoiceFile>("");
}

std::optional<std::string> Tuning::choice(const std::string& work) {
  const std::optional<ChoiceFile::Entry> entry = file_->find(work);
  if (!entry) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) failure_ = entry->failure;
  return entry->choice;
}

std::string Tuning::note(TunedWork tuned, const std::optional<std::string>& replaced) {
  constexpr size_t most_logged = 4096;  // A model has about a hundred works for each size.
  std::string failure;
  for (const Trial& trial : tuned.trials) {
    if (!failure.empty() || trial.fault.empty()) continue;
    failure = text("For ", tuned.work, ", the form '", trial.form, "' ", trial.fault, ", so '", tuned.choice,
                   "' is used. The results are right, but may be slower. Please report this.");
  }
  std::string choice = file_->add(tuned.work, {tuned.choice, failure}, replaced).choice;
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) failure_ = failure;
  if (log_.size() < most_logged) log_.push_back(std::move(tuned));
  return choice;
}

std::vector<TunedWork> Tuning::log() const {
  const std::lock_guard lock(mutex_);
  return log_;
}

std::string Tuning::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Tuning& tuning_of(const Stream& stream) { return stream.backend().tuning(); }

}  // namespace kinet
