#include <fmt/format.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/train/fine_tuning.h>

#include <algorithm>
#include <set>

namespace kinet {

void freeze_as_asked(const Parameters& parameters, const TrainingJob& job) {
  if (job.settings.freeze_statistics.value_or(false)) parameters.freeze_statistics("");
  if (job.settings.freeze.empty()) return;
  std::set<std::string> parts;
  for (const Parameter& parameter : parameters.list()) parts.insert(split(parameter.name, '.').front());
  std::set<size_t> frozen;
  for (const std::string& word : split(job.settings.freeze, ',')) {
    const std::string part = trim(word) == "encoder" ? job.model.encoder : std::string(trim(word));
    const auto lies_in_it = [&](const Parameter& parameter) { return (parameter.name + ".").starts_with(part + "."); };
    if (std::none_of(parameters.list().begin(), parameters.list().end(), lies_in_it)) {
      fail<UsageError>(job.model.name, " has no part '", part, "' to freeze. Give ", option("freeze"), " one of ",
                       join(parts), ", or a longer start of a tensor's name.");
    }
    parameters.freeze(part);
    parameters.freeze_statistics(part);
    for (const size_t place : parameters.within(part)) frozen.insert(place);
  }
  if (frozen.size() == parameters.list().size())
    fail<UsageError>(option("freeze"), " leaves nothing to train. Give it fewer parts.");
}

void grow_batch(TrainingJob& job, int replicas) {
  if (!job.batch_may_grow || job.settings.batch_size.value() >= replicas) return;
  job.settings.batch_size = replicas;
  if (job.settings.epochs) job.schedule.steps = *job.settings.epochs * std::max<int64_t>(job.mix.size() / replicas, 1);
  job.summary.push_back(text("The batch is raised to ", replicas, ", so that each replica has a sample."));
}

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

}  // namespace kinet
