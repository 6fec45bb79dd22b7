#include <fmt/format.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/train_flags.h>
#include <kinet/train/trainer.h>
#include <sysexits.h>
#include <unistd.h>

#include <kinet/apps/train_listener.h>
#include <kinet/core/base/option.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/inference/video/footage.h>
#include <kinet/train/run/folder_lock.h>
#include <atomic>
#include <csignal>
#include <utility>

namespace kinet::apps {
namespace {

std::atomic<int64_t> stop_asked_at = 0;  // In milliseconds. 0 until a signal comes.

// Launchers repeat a signal at once, so only a Ctrl-C that comes a second later is the user insisting.
void on_signal(int number) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000 + 1;
  int64_t first = 0;
  if (stop_asked_at.compare_exchange_strong(first, milliseconds)) {
    const std::string_view line =
        number == SIGINT ? "\nSaving after this step. Another Ctrl-C ends at once.\n" : "\nSaving after this step.\n";
    const int error = errno;
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
    errno = error;
  } else if (number == SIGINT && milliseconds - first >= 1000) {
    _exit(1);
  }
}

std::string status_line(const TrainProgress& now) {
  return fmt::format("step {}/{}  loss {:.5f}  {:.1f} samples/s  data wait {:.0f}%  {} left", now.step, now.steps,
                     now.loss, now.samples_per_second, 100 * now.data_wait, format_duration(now.seconds_left));
}

void print_outcome(Console& console, const TrainResult& result, bool on_gpu) {
  const RunState& state = result.state;
  if (state.skipped_samples > 0) console.notice(text("Skipped ", state.skipped_samples, " bad samples in all."));
  if (state.skipped_steps > 0) console.notice(text("Skipped ", state.skipped_steps, " non-finite steps in all."));
  if (on_gpu) console.notice(text("Replayed ", result.replayed_steps, " of ", result.steps, " steps as a CUDA graph."));
  console.notice(result.finished ? text("Finished at step ", state.step, ". The weights are in ",
                                        (result.folder / "weights.safetensors").string(), ".")
                                 : text("Stopped and saved at step ", state.step, ". Continue with --resume ",
                                        shell_word(result.folder), "."));
  if (!result.scores.empty()) console.notice(result.scores);
  if (result.scores.empty() && state.best_score)
    console.notice(text("Those with the best score are in ", (result.folder / best_weights_name).string(), "."));
}

Checkpoint read_when_free(const Path& run) {
  const auto lock =
      FolderLock::await(is_folder(run) ? run : std::filesystem::absolute(run).parent_path(), FolderLock::reading);
  return read_checkpoint(run);
}

// Schedulers restart a job with the command line that began it.
std::optional<Checkpoint> run_begun_by(const TrainSettings& given) {
  const Path out = given.out;
  if (out.empty() || !(is_file(out / checkpoint_name) || is_file(out / previous_checkpoint_name))) return std::nullopt;
  Checkpoint checkpoint = read_when_free(out);
  const SettingKeys keys = keys_of_settings(given);
  std::vector<std::string> differing;
  for (const auto& [flag, key] : checkpoint.state.first_settings) {
    if (flag != "out" && keys.contains(flag) && keys.at(flag) != key)
      differing.push_back(flag == "model-settings" ? "the model's settings" : "--" + flag);
  }
  if (differing.empty() && !checkpoint.state.first_settings.empty()) return checkpoint;
  fail(out.string(), " already holds a run", differing.empty() ? "" : ", which differs in ", join(differing),
       ". Continue it with --resume ", shell_word(out), ", or choose another --out.");
}

int run(const Arguments& arguments, Console& console, const TrainListener& listener,
        std::shared_ptr<Cluster>& cluster) try {
  const bool independent = arguments.get("independent", false);
  if (!independent) refuse_torch_launchers();
  std::optional<Checkpoint> checkpoint;
  if (arguments.has("resume")) checkpoint = read_when_free(arguments.required("resume", ""));
  TrainSettings settings =
      apply_flags(checkpoint ? checkpoint->settings : TrainSettings{.precision = "auto"}, arguments);
  if (!checkpoint) checkpoint = run_begun_by(settings);
  if (checkpoint && !arguments.has("resume")) {
    Arguments placing = arguments;
    std::erase_if(placing.flags, [](const auto& flag) { return !is_placement_setting(flag.first); });
    settings = apply_flags(checkpoint->settings, placing);
  }
  if (!settings.model.empty()) find_model(settings.model);
  if (!independent) cluster = join_cluster(settings.timeout);
  const Placement placement = place_replicas(settings, cluster ? cluster->place() : ProcessPlace());

  bool told_length = false;
  const TrainHooks hooks{
      .notice = [&](const std::string& line) { console.notice(line); },
      .progress =
          [&](const TrainProgress& now) {
            if (now.steady && now.step < now.steps && !std::exchange(told_length, true))
              console.notice(text("This run will take about ", format_duration(now.seconds_left), " more."));
            const double done = static_cast<double>(now.step) / static_cast<double>(now.steps);
            console.progress(done, status_line(now), now.logged);
            if (listener.step && !listener.step(now)) stop_asked_at = 1;
          },
      .should_stop = [] { return stop_asked_at != 0; }};
  const TrainResult result =
      train(checkpoint ? resumed_job(std::move(*checkpoint), settings) : new_job(settings), placement, hooks, cluster);
  console.finish();
  if (!result.folder.empty()) print_outcome(console, result, placement.devices[0].is_cuda());
  if (listener.end) listener.end(result);
  if (cluster) cluster->leave();
  return result.finished ? 0 : EX_TEMPFAIL;  // A scheduler takes 0 for done.
} catch (const MissingGpus& error) {
  fail(error.cause(), " Run this instead:\n  ", call_on_other_devices(arguments, error.flags()));
} catch (const OutOfMemory& error) {
  fail(error.what(), " A larger --accumulate, such as ", 2 * arguments.get("accumulate", 2),
       ", trains the same with less; a smaller --batch-size or --crop also helps.");
}

int train_main(const Arguments& arguments, const TrainListener& listener) {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) std::signal(number, on_signal);
  if (std::signal(SIGHUP, on_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup has its way.
  use_videos_as_data();
  use_markup_formats();
  std::signal(SIGPIPE, SIG_IGN);  // Ctrl-C also ends the `tee` that reads the log.
  Console console;
  std::shared_ptr<Cluster> cluster;
  try {
    return run(arguments, console, listener, cluster);
  } catch (const std::exception& error) {
    console.finish();
    const int status = report("train", error);
    if (cluster) cluster->end_all(status);
    std::_Exit(status);  // A replica may be stuck in a driver, where no destructor could get past it.
  }
}

}  // namespace

int start_train_for(const TrainListener& listener, int argc, char** argv) {
  return run_command(argc, argv, train_command(),
                     [&](const Arguments& arguments) { return train_main(arguments, listener); });
}

int start_train(int argc, char** argv) { return start_train_for({}, argc, argv); }

}  // namespace kinet::apps
