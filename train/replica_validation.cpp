// The part of `Replica` that scores the model.
#include <fmt/format.h>
#include <kinet/core/base/option.h>
#include <kinet/train/replica.h>

#include <algorithm>
#include <utility>

namespace kinet {
namespace {

std::string baseline_of(const Benchmark& benchmark) {
  if (!benchmark.baseline) return "";
  double sum = 0;
  for (int64_t i = 0; i < benchmark.size; ++i) sum += benchmark.baseline(i);
  return fmt::format(" ({} has {} {:.4f})", benchmark.baseline_name, benchmark.metrics.front(),
                     sum / static_cast<double>(benchmark.size));
}

}  // namespace

// Each replica has running statistics of its own. Those that are scored must be those that are saved.
void Replica::take_first_buffers() {
  for (const Parameter& buffer : scored_model().parameters().buffers()) {
    std::vector<float> values = buffer.value.to_vector();
    team_.broadcast(member_, std::as_writable_bytes(std::span(values)));
    stream_.copy(buffer.value.write_bytes_once(), values.data(), values.size() * sizeof(float));
  }
}

std::vector<double> Replica::score_share(const Benchmark& benchmark) {
  // A stop lets the validation finish, but a kill may follow it, so the run is saved at once.
  const auto working = [&] {
    team_.check();
    team_.note_progress();
    if (saved_step_ != state_.step && monitor_.loss_spikes() == 0 && run_.hooks.should_stop()) save();
  };
  std::vector<double> sums(benchmark.width() + 1);
  for (int64_t i = rank_; i < benchmark.size && !deferred_; i += team_.size()) {
    working();
    if (state_.step == 0 && run_.hooks.should_stop()) break;
    try {
      const ScopedGenerator for_ops(Random("validation", settings_.seed).fork(i));
      const std::vector<double> values = benchmark.score(scored_model(), i, working);
      std::transform(values.begin(), values.end(), sums.begin(), sums.begin(), std::plus());
      sums.back() += values.empty() ? 0 : 1;
    } catch (const OutOfMemory& error) {
      defer(std::make_exception_ptr(Error(text("validating on whole frames: ", error.what(), " Resume with ",
                                               option_or("val none", "an empty list of validation sets"), "."))));
    } catch (const NonFinite&) {
      throw;
    } catch (const Error& error) {
      if (settings_.skip_bad) run_.hooks.notice(text("Skipped a bad validation sample: ", error.what()));
      if (!settings_.skip_bad)
        defer(std::make_exception_ptr(Error(text(error.what(), " To go on, use ", option("skip-bad"), "."))));
    }
  }
  return sums;
}

std::optional<Replica::Validation> Replica::score_model(const std::string& title) {
  take_first_buffers();
  Scalars scores;
  double deciding = 0;
  for (const Benchmark& benchmark : job_.validation) {
    std::vector<double> sums = score_share(benchmark);
    sums.push_back(deferred_ || (state_.step == 0 && run_.hooks.should_stop()) ? 1 : 0);
    team_.sum(member_, sums);
    if (sums.back() > 0) return std::nullopt;
    const std::vector<double> results = benchmark.results({sums.begin(), sums.end() - 2}, sums.end()[-2]);
    std::string line = text(title, ", ", benchmark.name, ":");
    for (size_t i = 0; i < benchmark.metrics.size(); ++i) {
      if (i > 0 && benchmark.from_tallies && std::isnan(results[i])) continue;
      const std::string& metric = benchmark.metrics[i];
      scores.emplace_back(job_.validation.size() == 1 ? "val_" + metric : text("val_", metric, "/", benchmark.name),
                          results[i]);
      line += fmt::format(" {} {:.4f}", metric, scores.back().second);
    }
    deciding += (benchmark.lower_is_better ? -results[0] : results[0]) / static_cast<double>(job_.validation.size());
    if (folder_ != nullptr)
      run_.hooks.notice(text(line, ", over ", sums.end()[-2], benchmark.from_tallies ? " videos" : " samples",
                             baseline_of(benchmark)));
  }
  return Validation{std::move(scores), deciding};
}

void Replica::score_earlier_best() {
  if (job_.earlier_best.empty()) return;
  const NamedTensors latest = scored_model().parameters().state();
  scored_model().parameters().load(job_.earlier_best);
  if (const std::optional<Validation> best = score_model(best_weights_name); best && std::isfinite(best->deciding))
    state_.best_score = best->deciding;
  scored_model().parameters().load(latest);
}

Scalars Replica::validate() {
  state_.owes_validation = true;
  const std::optional<Validation> validation = score_model(text("Step ", state_.step));
  state_.owes_validation = !validation && state_.step == 0;  // Otherwise the step is logged without it.
  if (!validation) return {};
  const auto& [scores, deciding] = *validation;
  state_.last_score = deciding;
  if (state_.step == 0) state_.first_score = deciding;
  if (deciding > state_.best_score.value_or(-INFINITY)) {
    state_.best_score = deciding;
    if (folder_ != nullptr) folder_->follow(run_.hooks.notice);
    if (folder_ != nullptr) folder_->save_best(settings_, scored_model().parameters().state());
  }
  return scores;
}

void Replica::validate_if_owed() {
  if (!std::exchange(state_.owes_validation, false) || job_.validation.empty()) return;
  const Scalars scores = validate();
  if (scores.empty()) return;
  if (state_.step == 0) {
    first_scores_ = scores;
    return;
  }
  Scalars line{{"loss", NAN}};
  line.insert(line.end(), scores.begin(), scores.end());
  if (folder_ != nullptr) folder_->log(state_.step, line);
  save();
}

void Replica::log_first_scores(double loss) {
  if (first_scores_.empty()) return;
  Scalars line = std::exchange(first_scores_, {});
  line.emplace(line.begin(), "loss", loss);
  if (folder_ != nullptr) folder_->log(0, line);
}

}  // namespace kinet
