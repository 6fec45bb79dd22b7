#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/files/output.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/run/run_folder.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

constexpr const char* weights_name = "weights.safetensors";
constexpr const char* preview_name = "preview.png";
constexpr const char* metrics_name = "metrics.jsonl";

bool holds_run(const Path& folder) {
  const std::array names{checkpoint_name, previous_checkpoint_name, diverged_checkpoint_name,
                         weights_name,    best_weights_name,        metrics_name};
  return std::any_of(names.begin(), names.end(), [&](const char* name) { return is_file(folder / name); });
}

// The length of the whole lines, at the start of the log, that are not about a step after `done`.
size_t length_until(std::string_view log, int64_t done) {
  size_t length = 0;
  for (size_t end = 0; (end = log.find('\n', length)) != std::string_view::npos; length = end + 1) {
    const auto line = nlohmann::json::parse(log.substr(length, end - length), nullptr, false);
    if (line.contains("step") && line["step"].is_number() && line["step"] > done) break;
  }
  return length;
}

// Null if the folder holds a run, or another process has it.
std::unique_ptr<FolderLock> take_if_free(const Path& path) {
  if (holds_run(path)) return nullptr;
  make_folder(path);
  std::unique_ptr<FolderLock> lock = FolderLock::take(path, FolderLock::training);
  return holds_run(path) ? nullptr : std::move(lock);
}

// The first free one of PATH, PATH-2 and so on.
std::pair<Path, std::unique_ptr<FolderLock>> first_free(const Path& path) {
  const std::string name = path.has_filename() ? path : path.parent_path();
  for (int number = 1;; ++number) {
    const Path numbered = number == 1 ? name : text(name, "-", number);
    if (is_file(numbered / preview_name)) continue;
    if (std::unique_ptr<FolderLock> lock = take_if_free(numbered)) return {numbered, std::move(lock)};
  }
}

// Writes the checkpoint, and only then lets the one that it replaces become the previous one.
void replace_and_keep(const Path& folder, const Checkpoint& checkpoint) {
  namespace fs = std::filesystem;
  const Path kept = unfinished_in(folder);
  std::error_code error;
  fs::create_hard_link(folder / checkpoint_name, kept, error);
  if (error) fs::copy_file(folder / checkpoint_name, kept, error);  // Some file systems have no links.
  try {
    write_checkpoint(folder / checkpoint_name, checkpoint);
  } catch (const Error&) {
    fs::remove(kept, error);
    throw;
  }
  if (!error) fs::rename(kept, folder / previous_checkpoint_name, error);
  fs::remove(kept, error);
}

}  // namespace

RunFolder::RunFolder(Path path, std::unique_ptr<FolderLock> lock) : path_(std::move(path)), lock_(std::move(lock)) {
  remove_unfinished_files(lock_->inside());
}

std::unique_ptr<RunFolder> RunFolder::create(const Path& out, const std::string& model) {
  if (!out.empty() && !holds_run(out) && is_file(out / preview_name)) require_writable({out / preview_name, false});
  auto [path, lock] = out.empty() ? first_free(Path("runs") / model) : std::pair(out, take_if_free(out));
  if (lock) return std::unique_ptr<RunFolder>(new RunFolder(path, std::move(lock)));
  if (!holds_run(path)) refuse_busy(path);
  fail(path.string(), " already holds a run. Continue it with ", option_or("resume " + shell_word(path), "resumed_job"),
       ", or choose another ", option_or("out", "folder"), ".");
}

std::unique_ptr<RunFolder> RunFolder::reopen(const Path& path, const std::string& stamp) {
  std::unique_ptr<FolderLock> lock = FolderLock::await(path, FolderLock::training);
  if (!stamp.empty() && checkpoint_stamp(lock->inside()) != stamp)
    fail("another trainer has saved in ", path.string(), " since its checkpoint was read. Resume it again.");
  return std::unique_ptr<RunFolder>(new RunFolder(path, std::move(lock)));
}

void RunFolder::in_folder(const std::function<void(const Path& folder)>& write) const try {
  write(lock_->inside());
} catch (const Error& error) {
  std::string message = error.what();
  const std::string inside = lock_->inside();
  if (message.find(inside) == std::string::npos) throw;
  fail(message.replace(message.find(inside), inside.size() + 1, (path_ / "").string()));
}

bool RunFolder::follow(const Notice& notice) {
  const Path was = path_;
  if (const std::optional<Path> place = lock_->place()) {
    if (std::error_code absent; std::filesystem::equivalent(path_, lock_->inside(), absent)) return false;
    path_ = *place;
    notice(text(was.string(), " has been moved, so the run goes on in ", path_.string(), "."));
    return false;
  }
  std::tie(path_, lock_) = first_free(was);
  notice(text(was.string(), " has been removed, so the run is saved anew in ", path_.string(), "."));
  start_logs(saved_step_.value_or(0));
  saved_step_.reset();
  return true;
}

void RunFolder::start_logs(int64_t done) {
  in_folder([&](const Path& folder) {
    const Path log = folder / metrics_name;
    metrics_.emplace(log, is_file(log) && done > 0 ? length_until(read_file(log), done) : 0, path_ / metrics_name);
    events_.emplace(folder, done + 1);
  });
}

void RunFolder::log(int64_t step, const Scalars& scalars) {
  nlohmann::ordered_json line{{"step", step}};
  for (const auto& [name, value] : scalars) {
    line[name] = value;  // NaN and infinity become null.
    if (value == std::floor(value) && std::abs(value) < 1e15) line[name] = static_cast<int64_t>(value);
  }
  // The names of data sets are the user's, and need not be UTF-8.
  metrics_.value().write(line.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n");
  in_folder([&](const Path&) { events_.value().add_scalars(step, scalars); });
}

void RunFolder::save_preview(int64_t step, const Image& image) {
  in_folder([&](const Path& folder) {
    write_image(folder / preview_name, image);
    mark_as_written(folder / preview_name);
    events_.value().add_image(step, "preview", image);
  });
}

void RunFolder::save(const Checkpoint& checkpoint) {
  if (metrics_) metrics_->sync();  // Steps that a checkpoint holds are never logged again.
  in_folder([&](const Path& folder) {
    if (saved_step_ && *saved_step_ < checkpoint.state.step) {
      replace_and_keep(folder, checkpoint);
    } else {
      write_checkpoint(folder / checkpoint_name, checkpoint);
    }
    write_weights(folder / weights_name, checkpoint.settings.model, checkpoint.weights_to_use(),
                  checkpoint.settings.model_settings);
  });
  saved_step_ = checkpoint.state.step;
}

void RunFolder::save_diverged(const Checkpoint& checkpoint) {
  if (metrics_) metrics_->sync();
  in_folder([&](const Path& folder) {
    write_checkpoint(folder / diverged_checkpoint_name, checkpoint);
    write_weights(folder / weights_name, checkpoint.settings.model, checkpoint.weights_to_use(),
                  checkpoint.settings.model_settings);
  });
}

void RunFolder::save_best(const TrainSettings& settings, const NamedTensors& weights) const {
  in_folder([&](const Path& folder) {
    write_weights(folder / best_weights_name, settings.model, weights, settings.model_settings);
  });
}

std::optional<int64_t> RunFolder::go_back(const TrainSettings& settings) {
  Checkpoint previous;
  try {
    previous = read_checkpoint(lock_->inside() / previous_checkpoint_name);
  } catch (const Error&) {
    return std::nullopt;
  }
  previous.settings = settings;
  save(previous);
  return saved_step_;
}

}  // namespace kinet
