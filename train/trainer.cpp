#include <fmt/format.h>
#include <kinet/core/base/option.h>
#include <kinet/core/precision.h>
#include <kinet/data/files/checksum.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/train/job.h>
#include <kinet/train/replica.h>

namespace kinet {
namespace {

// A launcher also starts processes that are not meant as one run, as for a sweep.
void require_one_run(const TrainingJob& job, Cluster& cluster, const WaitCallback& on_wait) {
  TrainSettings settings = job.settings;
  for (DataSource& source : settings.data) source.path.clear();  // Each host may have its copy elsewhere.
  settings.val.reset();
  SettingKeys keys = keys_of_settings(settings);
  keys["data"] = checksum(text(job.data_key, job.mix.size()), keys["data"]);
  keys["val"] = checksum(job.state.validation_key);
  keys["weights"] = checksum(checksum_of(job.weights, text(job.state.step)));
  std::vector<double> first;
  for (const auto& entry : keys) first.push_back(entry.second);
  cluster.broadcast(std::as_writable_bytes(std::span(first)), on_wait);
  std::vector<double> differing;
  for (const auto& entry : keys) differing.push_back(entry.second != first[differing.size()] ? 1 : 0);
  cluster.sum(differing, on_wait);
  std::vector<std::string> flags;
  for (size_t i = 0; const auto& entry : keys) {
    if (differing[i++] > 0)
      flags.push_back(entry.first == "model-settings" ? "the model's settings" : option(entry.first));
  }
  if (flags.empty()) return;
  fail<UsageError>("the processes disagree in ", join(flags),
                   ", so they are not one run. Give every host the same command, data and run folder.",
                   for_a_run_in_each_process());
}

// Gives each replica a sample, if the batch may grow.
void grow_batch(TrainingJob& job, int replicas) {
  if (!job.batch_may_grow || job.settings.batch_size.value() >= replicas) return;
  job.settings.batch_size = replicas;
  if (job.settings.epochs) job.schedule.steps = *job.settings.epochs * std::max<int64_t>(job.mix.size() / replicas, 1);
  job.summary.push_back(text("The batch is raised to ", replicas, ", so that each replica has a sample."));
}

// Empty unless the first weights were scored.
std::string before_and_after(const TrainingJob& job, const RunState& state) {
  if (!state.first_score || !state.last_score || !state.best_score || job.validation.empty()) return "";
  const Benchmark& benchmark = job.validation.front();
  int64_t samples = 0;
  for (const Benchmark& each : job.validation) samples += each.size;
  const double sign = benchmark.lower_is_better ? -1 : 1;
  return fmt::format(
      "The validation {} was {:.4f} before and is {:.4f} after, over {} {}. best.safetensors has {}{:.4f}.",
      benchmark.metrics.front(), sign * *state.first_score, sign * *state.last_score, samples,
      benchmark.from_tallies ? "videos" : "samples",
      *state.best_score > *state.first_score ? "" : "the first weights, with ", sign * *state.best_score);
}

}  // namespace

TrainResult train(TrainingJob job, TrainHooks hooks) {
  const Placement placement = place_replicas(job.settings, {});
  return train(std::move(job), placement, std::move(hooks));
}

TrainResult train(TrainingJob job, const Placement& placement, TrainHooks hooks,
                  const std::shared_ptr<Cluster>& cluster) {
  const auto team = std::make_shared<Team>(placement.devices.size(), cluster, job.settings.timeout);
  grow_batch(job, team->size());
  if (job.settings.batch_size.value() < team->size()) {
    fail<UsageError>("a global batch of ", *job.settings.batch_size, " cannot be shared by ", team->size(),
                     " replicas. Give ", option("batch-size", text(team->size())), " or more, or use fewer.");
  }
  const Device device = placement.devices.at(0);
  const Precision precision = choose_precision(job.settings.precision, device, Precision::tf32);
  job.settings.precision = text(precision);
  if (cluster) require_one_run(job, *cluster, team->wait_callback());
  job.mix.keep_decoded(placement.cache_bytes);
  const auto run = std::make_shared<Run>(Run{std::move(job), placement, std::move(hooks)});
  if (team->rank_of(0) == 0) {
    TrainSettings& settings = run->job.settings;
    run->folder = run->job.in_place ? RunFolder::reopen(settings.out, run->job.checkpoint_stamp)
                                    : RunFolder::create(settings.out, settings.model);
    settings.out = run->folder->path();
    run->hooks.notice(text("Training ", settings.model, " on ", placement.description, ", in ",
                           usable_precision(precision, device), ", into ", settings.out, "."));
    for (const std::string& line : {precision_notice(precision, device), placement.advice}) {
      if (!line.empty()) run->hooks.notice(line);
    }
    for (const std::string& line : run->job.summary) run->hooks.notice(line);
  }

  Team::run(team, [run, team](int member) {
    // A failure is announced before the replica is taken apart: that waits for its GPU, which may wait for the others.
    std::optional<Replica> replica;
    try {
      bind_thread(run->placement.devices[member]);
      replica.emplace(*run, *team, member);
      const RunState state = replica->run();
      if (member != 0) return;
      run->reached = state;
      run->replayed_steps = replica->replayed_steps();
    } catch (...) {
      team->fail(std::current_exception());
    }
  });
  return {run->folder ? run->folder->path() : Path(), run->reached,        run->reached.step >= run->job.schedule.steps,
          run->reached.step - run->job.state.step,    run->replayed_steps, before_and_after(run->job, run->reached)};
}

}  // namespace kinet
