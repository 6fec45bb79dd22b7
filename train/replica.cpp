#include <kinet/autograd/copy.h>
#include <kinet/core/base/option.h>
#include <kinet/train/diagnosis.h>
#include <kinet/train/job.h>
#include <kinet/train/replica.h>

#include <kinet/core/tuning.h>
#include <kinet/train/recipes/recipes.h>
#include <algorithm>
#include <utility>

namespace kinet {
namespace {

constexpr int64_t most_skip_notices = 20;

std::unique_ptr<Model> make_model(const TrainingJob& job, const Stream& stream) {
  const ScopedGenerator for_ops(Random("model", job.settings.seed));
  std::unique_ptr<Model> model = job.model.make(
      stream, job.weights.empty() ? std::optional(job.settings.seed) : std::nullopt, job.settings.model_settings);
  if (!job.weights.empty()) model->parameters().load(job.weights);
  freeze_as_asked(model->parameters(), job);
  return model;
}

OptimizerOptions options_on(const Stream& stream, const TrainingJob& job) {
  OptimizerOptions options = job.optimizer;
  options.graphs = options.graphs && !job.settings.no_graphs;
  options.scale_loss = options.scale_loss || stream.precision() == Precision::fp16;
  return options;
}

}  // namespace

Replica::Replica(const Run& run, Team& team, int member)
    : run_(run),
      job_(run.job),
      settings_(run.job.settings),
      team_(team),
      member_(member),
      rank_(team.rank_of(member)),
      folder_(rank_ == 0 ? run.folder.get() : nullptr),
      stream_(Stream::create(run.placement.devices.at(member),
                             {run.placement.threads, parse_precision(settings_.precision)})),
      model_(make_model(job_, stream_)),
      optimizer_(model_->parameters(), options_on(stream_, job_)),
      feeder_(job_.mix, loader_options(), stream_),
      stepper_(*model_, optimizer_, team, member, job_.model.replayable && !settings_.no_graphs),
      state_(job_.state),
      saved_step_(state_.step),
      good_step_(state_.step),
      monitor_(state_.usual_loss) {
  if (!job_.optimizer_state.empty()) optimizer_.load(job_.optimizer_state);
  if (settings_.ema > 0) average_.emplace(make_model(job_, stream_), *model_, settings_.ema, job_.average);
  if (job_.teacher) teacher_.emplace(*job_.teacher, stream_, !settings_.no_graphs);
}

LoaderOptions Replica::loader_options() const {
  const int batch = settings_.batch_size.value();
  const auto start_of = [&](int64_t rank) { return static_cast<int>(rank * batch / team_.size()); };
  return {.batch_size = batch,
          .first = start_of(rank_),
          .count = start_of(rank_ + 1) - start_of(rank_),
          .seed = settings_.seed,
          .start = job_.state.position,
          .workers = run_.placement.workers,
          .queue_bytes = settings_.queue_mb * 1000000 / run_.placement.devices.size(),
          .skip_bad = settings_.skip_bad};
}

int Replica::passes(int64_t samples) const {
  return settings_.accumulate ? *settings_.accumulate
                              : passes_that_fit(job_.model, stream_, samples, settings_.crop.value());
}

// A run that names no set is not held up at its end for one that it never asked for.
bool Replica::validation_is_due() const {
  return !job_.validation.empty() &&
         (is_due(job_.validate_every) ||
          (is_last() && (settings_.val || settings_.val_every || settings_.hold_out || state_.first_score)));
}

void Replica::start() {
  if (folder_ == nullptr) return;
  const Loader& loader = feeder_.loader();
  const uint64_t cache = run_.placement.cache_bytes;
  run_.hooks.notice(text("Each replica's loader has ", loader.workers(), loader.workers() == 1 ? " thread" : " threads",
                         " and a queue of at most ", format_bytes(loader.queue_bytes()), ".",
                         cache > 0 ? text(" Up to ", format_bytes(cache), " of decoded samples are kept.") : ""));
  if (const int split = passes(loader_options().count);
      split > 1 && !settings_.accumulate && stream_.device().is_cuda())
    run_.hooks.notice(text("Each step runs in ", split, " passes, to fit the GPU's memory. Set that with ",
                           option("accumulate", "N"), "."));
  // Also on resuming: new settings are kept from now on, and a kill may have left the weights behind the checkpoint.
  save();
  folder_->start_logs(state_.step);
}

RunState Replica::run() {
  start();
  score_earlier_best();
  validate_if_owed();
  step_clock_.lap();
  while (state_.step < job_.schedule.steps) {
    Stopwatch waiting;
    std::optional<LoadedBatch> batch = take_batch();
    if (!batch) break;
    const double waited = waiting.lap();
    const bool replayed = compute_gradients(*batch);
    // A GPU has the work above to do while the host reads the previous step's result. The weights are still those
    // of that step if it was bad.
    finish_step();
    const double learning_rate = job_.schedule.at(state_.step);
    stepper_.update(learning_rate);
    ++state_.step;
    if (average_) average_->update(state_.step);
    state_.position = batch->next;
    pending_ = {std::move(batch->samples), learning_rate, waited, replayed};
    if (!stream_.device().is_cuda() || is_last() || validation_is_due() || is_due(settings_.save_every) ||
        is_due(settings_.preview_every)) {
      finish_step();
    }
  }
  finish_step();
  log_first_scores(NAN);
  if (saved_step_ != state_.step) save();
  stepper_.finish();
  raise_first(deferred_);
  return state_;
}

bool Replica::compute_gradients(const LoadedBatch& batch) {
  const int pieces = passes(std::ssize(batch.samples));
  NamedTensors tensors = batch.tensors;
  if (teacher_) teacher_->label(tensors, pieces);
  const int64_t before = graph_log(stream_).launches;
  stepper_.compute_gradients(tensors, settings_.batch_size.value(), pieces,
                             Random("step", settings_.seed).fork(state_.step), loader_options().first, state_.step);
  const GraphLog log = graph_log(stream_);
  for (const std::string& failure : {log.failure, tuning_of(stream_).failure()}) {
    if (!failure.empty() && told_.insert(failure).second) run_.hooks.notice(failure);
  }
  replayed_steps_ += log.launches > before ? 1 : 0;
  return log.launches > before;
}

std::optional<LoadedBatch> Replica::take_batch() {
  LoadedBatch batch;
  try {
    batch = feeder_.next(team_.wait_callback());
  } catch (const Error&) {
    defer(std::current_exception());
  }
  const int64_t before = state_.skipped_samples;
  if (agree_to_end(std::ssize(batch.skipped))) return std::nullopt;
  if (before < most_skip_notices) {
    for (const std::string& why : batch.skipped) run_.hooks.notice("Skipped a bad sample: " + why);
    if (state_.skipped_samples >= most_skip_notices && folder_ != nullptr) {
      run_.hooks.notice("Further bad samples are only counted.");
    }
  }
  if (!previewed_) previewed_ = batch.samples.front();
  return batch;
}

void Replica::finish_step() {
  if (!pending_) return;
  const Pending step = std::exchange(pending_, std::nullopt).value();
  const StepResult result = stepper_.result();
  if (folder_ != nullptr && folder_->follow(run_.hooks.notice)) owes_save_ = true;
  log_first_scores(result.loss);
  // A loss scale finds its level by overflowing now and then.
  if (result.update.skipped && !result.update.overflowed) handle_non_finite(result, step);
  monitor_.note_loss(result.loss);
  state_.usual_loss = monitor_.usual_loss();
  checkpoint_is_suspect_ = monitor_.loss_spikes() > 0 && (checkpoint_is_suspect_ || good_step_ == state_.step - 1);
  if (monitor_.loss_spikes() == 2)
    warn_of_divergence(text("its loss is ", result.loss, ", where ", state_.usual_loss, " is usual"));
  pace_.add_step(step_clock_.lap(), step.waited);
  const std::optional<double> best_before = state_.best_score;
  const Scalars scores = validation_is_due() ? validate() : Scalars();
  if (folder_ != nullptr) log(result, step, scores);
  // A resumed run must know the score that it has to beat, and that it owes no validation.
  owes_save_ = owes_save_ || is_last() || is_due(settings_.save_every) || state_.best_score != best_before ||
               saved_step_ == state_.step;
  if (owes_save_ && monitor_.loss_spikes() != 1) save();  // The next loss tells what a single spike means.
  if (folder_ != nullptr && (is_due(settings_.preview_every) || (is_last() && settings_.preview_every > 0))) preview();
  if (!scores.empty()) step_clock_.lap();
}

void Replica::log(const StepResult& result, const Pending& step, const Scalars& scores) {
  const TrainProgress progress{
      .step = state_.step,
      .steps = job_.schedule.steps,
      .loss = result.loss,
      .samples_per_second = settings_.batch_size.value() / pace_.seconds_per_step(),
      .data_wait = pace_.waiting_share(),
      .seconds_left = pace_.seconds_per_step() * static_cast<double>(job_.schedule.steps - state_.step),
      .logged = state_.step == 1 || is_last() || is_due(settings_.log_every) || !scores.empty(),
      .steady = pace_.is_steady()};
  if (progress.logged) {
    Scalars line{{"loss", result.loss}};
    line.insert(line.end(), result.terms.begin(), result.terms.end());
    line.insert(line.end(), {{"lr", step.learning_rate},
                             {"grad_norm", result.update.gradient_norm},
                             {"epoch", state_.position.epoch + 1},
                             {"samples_per_second", progress.samples_per_second},
                             {"data_wait", progress.data_wait}});
    if (stream_.precision() == Precision::fp16) line.emplace_back("loss_scale", result.update.loss_scale);
    if (stream_.device().is_cuda()) line.emplace_back("replayed", step.replayed ? 1 : 0);
    if (settings_.skip_bad) line.emplace_back("skipped_samples", state_.skipped_samples);
    line.insert(line.end(), scores.begin(), scores.end());
    folder_->log(state_.step, line);
  }
  run_.hooks.progress(progress);
}

void Replica::preview() {
  if (!job_.preview) return;
  try {
    folder_->save_preview(state_.step, job_.preview(scored_model(), sample_on(stream_, job_, previewed_.value())));
  } catch (const NonFinite&) {
    run_.hooks.notice(text("No preview at step ", state_.step, ": the model gives NaN."));
  }
}

void Replica::save() {
  if (folder_ != nullptr) {
    Checkpoint checkpoint{settings_, state_, model_->parameters().state(), optimizer_.state()};
    if (average_) checkpoint.average = average_->model().parameters().state();
    // An application's own model may well need large weights.
    const double growth =
        built_in_model(settings_.model) != nullptr ? monitor_.sudden_growth(checkpoint.weights, state_.step) : 0;
    if (growth > 0) warn_of_divergence(text("its weights have grown ", std::round(growth), "-fold"));
    folder_->follow(run_.hooks.notice);
    if (growth > 0 || monitor_.loss_spikes() > 1) {
      folder_->save_diverged(checkpoint);
    } else {
      folder_->save(checkpoint);
      good_step_ = state_.step;
    }
  } else if (monitor_.loss_spikes() <= 1) {
    good_step_ = state_.step;
  }
  Stream().pool().trim();  // It held the copies that were written.
  saved_step_ = state_.step;
  owes_save_ = false;
  team_.note_progress();
}

void Replica::warn_of_divergence(const std::string& sign) {
  if (folder_ == nullptr) return;
  const std::string advice = roll_back();
  if (!told_.insert(advice).second) return;
  run_.hooks.notice(text("The run seems to have diverged by step ", state_.step, ": ", sign,
                         ". It goes on, and while this lasts it saves to ", diverged_checkpoint_name, ". ", advice));
}

std::string Replica::roll_back() {
  if (checkpoint_is_suspect_ && folder_ != nullptr) good_step_ = folder_->go_back(settings_).value_or(good_step_);
  checkpoint_is_suspect_ = false;
  const std::string rate = text(std::min(settings_.lr.value() / 10, recipes_of(job_.model).front().learning_rate));
  const std::string folder = folder_ != nullptr ? folder_->path().string() : settings_.out;
  return text("The checkpoint of step ", good_step_, " is intact. Resume it with a lower learning rate, as in ",
              option_or("resume " + shell_word(folder), "resumed_job with"), " ", option("lr", rate), ".");
}

void Replica::handle_non_finite(const StepResult& result, const Pending& step) {
  const std::string what =
      text("step ", state_.step, " has a non-finite ", std::isfinite(result.loss) ? "gradient" : "loss");
  if (++state_.skipped_steps <= settings_.skip_nonfinite) {
    if (folder_ != nullptr) run_.hooks.notice(text("Skipped: ", what, "."));
    return;
  }
  const std::string advice = roll_back();
  const auto error = [&](const std::string& finding) {
    return std::make_exception_ptr(
        NonFinite(text(what, ". ", finding, "\n", advice, " You can also use ", option("clip"),
                       ", or pass over such steps with ", option("skip-nonfinite", "N"), ".")));
  };
  const std::string finding = find_non_finite(*model_, job_, step.samples, [&](NamedTensors& sample) {
    team_.note_progress();
    if (teacher_) teacher_->label(sample, 1);
    sample.emplace("step", full({}, static_cast<float>(state_.step - 1), stream_));
  });
  raise_first(finding.empty() ? nullptr : error(finding));
  raise_first(error("No sample gives it alone, so their sum overflows. The first is " +
                    job_.mix.describe(step.samples.front().index) + "."));
}

void Replica::defer(std::exception_ptr error) {
  team_.check();
  if (!deferred_) deferred_ = std::move(error);
}

bool Replica::agree_to_end(int64_t skipped) {
  std::array<double, 2> sums{deferred_ || run_.hooks.should_stop() ? 1.0 : 0.0, static_cast<double>(skipped)};
  team_.sum(member_, sums);
  if (sums[0] == 0) state_.skipped_samples += static_cast<int64_t>(sums[1]);
  return sums[0] > 0;
}

void Replica::raise_first(const std::exception_ptr& error) {
  std::vector<double> failed(team_.size());
  failed[rank_] = error ? 1 : 0;
  team_.sum(member_, failed);
  const auto first = std::find(failed.begin(), failed.end(), 1.0);
  if (first == failed.end()) return;
  if (first - failed.begin() == rank_) std::rethrow_exception(error);
  team_.meet_all(member_);  // That replica never comes, and its error ends the wait.
}

}  // namespace kinet
