#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/job.h>
#include <kinet/train/tasks/task.h>

#include <kinet/train/job_data.h>
#include <kinet/train/losses.h>
#include <kinet/train/recipes/recipes.h>
#include <kinet/train/run/placement.h>
#include <algorithm>
#include <set>
#include <utility>

namespace kinet {
namespace {

ModelInfo model_of(const TrainSettings& settings, const OwnParts& own) {
  if (!own.model) return find_model(settings.model);
  if (settings.model.empty() || built_in_model(settings.model) != nullptr) {
    fail<UsageError>("a model of one's own cannot be called '", settings.model,
                     "'. Give it a name that kinet does not use.");
  }
  if (own.data.size() == 0 || !settings.data.empty() || (settings.val && !settings.val->empty())) {
    fail<UsageError>("kinet has no data sets for ", settings.model,
                     ". Give them in OwnParts, and not in the settings.");
  }
  return {.name = settings.model,
          .recipes = {{.name = "own", .epochs = 1, .crop = {1, 1}, .learning_rate = 1e-3}},
          .pixels_per_pass = INT32_MAX,
          .construct = [make = own.model](const Stream& stream, auto seed,
                                          const ModelSettings&) { return make(stream, seed); },
          .replayable = own.replayable};
}

// The recipe for a first run, or the one that is named like the layout of the first set, or else the one for
// custom data, or else the model's first.
Recipe usual_recipe(const TrainingJob& job) {
  const TrainSettings& s = job.settings;
  const std::vector<Recipe> recipes = recipes_of(job.model);
  if (job.mix.size() > 0) return recipes.front();
  std::vector<std::string> keys{"synthetic"};
  if (!s.data.empty() || !s.weights.empty()) {
    keys = {task_of(job.model).layout_key(s.data.empty() ? DataSource{"synthetic"} : s.data.front()), "custom"};
  } else if (asks_for_gpus(s)) {
    keys.insert(keys.begin(), "synthetic-gpu");
  }
  for (const std::string& key : keys) {
    for (const Recipe& recipe : recipes) {
      if (recipe.name == key) return recipe;
    }
  }
  return recipes.front();
}

Recipe choose_recipe(const TrainingJob& job) {
  const TrainSettings& s = job.settings;
  if (s.recipe != fine_tuning_name) return s.recipe.empty() ? usual_recipe(job) : find_recipe(job.model, s.recipe);
  if (s.weights.empty())
    fail<UsageError>("the recipe ", s.recipe, " starts from trained weights. Give ", option("weights"), ".");
  return fine_tuning_recipe(job.model.task, usual_recipe(job));
}

void fill_in(TrainSettings& s, const Recipe& recipe) {
  s.recipe = recipe.name;
  s.batch_size = s.batch_size.value_or(recipe.batch_size);
  s.lr = s.lr.value_or(recipe.learning_rate);
  s.weight_decay = s.weight_decay.value_or(recipe.weight_decay);
  s.clip = s.clip.value_or(recipe.clip);
  if (s.schedule.empty()) s.schedule = recipe.schedule;
  if (s.optimizer.empty()) s.optimizer = recipe.optimizer;
  if (!s.warmup) s.warmup = recipe.warmup;
  if (!s.steps && !s.epochs) (recipe.steps > 0 ? s.steps : s.epochs) = std::max(recipe.steps, recipe.epochs);
  // The statistics of a few samples are far from those that the weights were trained with.
  if (recipe.freeze_statistics_below > 0 && !s.freeze_statistics)
    s.freeze_statistics = *s.batch_size < recipe.freeze_statistics_below;
}

void choose_crop(TrainingJob& job, const Recipe& recipe) {
  const int stride = job.model.stride;
  const Size wanted = job.settings.crop.value_or(recipe.crop);
  if (std::min(wanted.width, wanted.height) < stride) {
    fail<UsageError>(option("crop", text(wanted)), " is too small for ", job.model.name, ". Give ",
                     Size{stride, stride}, " or more.");
  }
  const Size crop{wanted.width / stride * stride, wanted.height / stride * stride};
  if (crop != wanted)
    job.summary.push_back(text("The crop is ", crop, ": its sides must be multiples of ", stride, "."));
  job.settings.crop = crop;
}

void choose_schedule(TrainingJob& job, const Recipe& recipe) {
  TrainSettings& s = job.settings;
  const int batch = s.batch_size.value();
  const int64_t per_epoch = std::max<int64_t>(job.mix.size() / batch, 1);
  const int64_t steps = s.steps ? *s.steps : s.epochs.value() * per_epoch;
  const ScheduleKind kind = parse_schedule(s.schedule);
  const bool cycle = kind == ScheduleKind::one_cycle;
  // One-cycle ends where PyTorch's does. The others keep the recipe's ratio.
  const double fall = cycle ? 1 / 25e4 : recipe.final_learning_rate / recipe.learning_rate;
  job.schedule = {
      .kind = kind,
      .steps = steps,
      .peak = s.lr.value(),
      .final_rate = s.final_lr.value_or(s.lr.value() * fall),
      .warmup = s.warmup.value_or(cycle ? steps / 20 : std::min(steps / 2, recipe.most_warmup)),
      .decay_every = s.decay_every.value_or(
          recipe.decay_every > 0
              ? recipe.decay_every
              : std::max<int64_t>(std::llround(std::ceil(recipe.decay_share * static_cast<double>(steps) - 1e-6)), 1)),
      .decay_factor = s.decay_factor.value_or(recipe.decay_factor)};
  job.validate_every = s.val_every.value_or(recipe.steps_per_validation > 0 ? recipe.steps_per_validation
                                                                            : recipe.epochs_per_validation * per_epoch);
  job.summary.push_back(text("Global batch ", batch, s.data.empty() ? "" : text(" of ", s.crop.value(), " crops"), "; ",
                             steps, " steps in all, ", per_epoch, " an epoch; ", s.optimizer, " at ", s.lr.value(),
                             ", ", s.schedule, "."));
  if (job.mix.size() < batch) job.summary.emplace_back("There are fewer samples than one batch, so they are repeated.");
}

SettingSources setting_sources(const TrainSettings& settings, const Recipe& recipe, const Weights* start) {
  SettingSources sources{.given = settings.model_settings, .recipe = recipe.settings};
  if (start == nullptr) return sources;
  for (const auto& [name, value] : start->settings) {
    if (start->model->rule(name)->measure == nullptr) sources.weights[name] = value;
  }
  if (!recipe.continues_weights) return sources;
  sources.weights.insert(start->trained_with.begin(), start->trained_with.end());
  for (const auto& entry : start->trained_with) sources.recipe.erase(entry.first);
  return sources;
}

void read_teacher(TrainingJob& job) {
  std::string& teacher = job.settings.teacher;
  if (teacher.empty()) return;
  if (job.model.task != TaskKind::interpolation)
    fail<UsageError>(option("teacher"), " labels the samples of an interpolator, and ", job.model.name,
                     " is none. Leave it out.");
  try {
    job.teacher = std::make_shared<const Weights>(read_weights(teacher));
    job.teacher->require_task(TaskKind::flow);
    job.teacher->resolve({});
  } catch (const Error& error) {
    fail(option("teacher"), ": ", error.what());
  }
  teacher = std::filesystem::absolute(job.teacher->path);  // The run may be resumed from another folder.
}

/// `start` has the weights that a new run starts from, if it has any.
TrainingJob open_job(TrainSettings settings, const OwnParts& own, const Weights* start = nullptr,
                     std::vector<uint64_t> held_out = {}) {
  validate(settings);
  if (settings.steps && settings.epochs)
    fail<UsageError>(option("steps"), " and ", option("epochs"), " both set the length. Give one of them.");
  TrainingJob job{.settings = std::move(settings), .mix = own.data, .validation = own.validation};
  TrainSettings& s = job.settings;
  job.state.held_out = std::move(held_out);
  job.model = model_of(s, own);
  s.model = job.model.name;
  switch_off_other_losses(job.model, s.model_settings);
  read_teacher(job);
  if (!own.model) job.preview = std::bind_front(&Task::preview, &task_of(job.model));
  if (own.data.size() > 0 && s.data.empty() && s.hold_out > 0.0)
    fail<UsageError>("kinet cannot split an application's own data. Leave out ", option("hold-out"),
                     ", and give validation sets.");
  Recipe recipe = choose_recipe(job);
  const SettingSources sources = setting_sources(s, recipe, start);
  if (recipe.continues_weights) recipe.crop = parse_size(sources.merged()["input-size"]).value_or(recipe.crop);
  job.state.owes_validation = start != nullptr && (recipe.continues_weights || s.val || s.hold_out);
  job.batch_may_grow = !s.batch_size && recipe.batch_grows;
  fill_in(s, recipe);
  choose_crop(job, recipe);
  open_data(job, recipe, sources);
  job.summary.insert(job.summary.begin(),
                     text("The recipe is ", recipe.name, job.model.describe(s.model_settings), "."));
  if (!s.freeze.empty()) {
    freeze_as_asked(
        job.model.make(Stream::create(Device::cpu(), {.threads = 1}), std::nullopt, s.model_settings)->parameters(),
        job);
    job.summary.push_back(text("Frozen: ", s.freeze, "."));
  }
  choose_schedule(job, recipe);
  if (s.ema > 0)
    job.summary.push_back(text("The weights are scored and saved as their average, with a decay of ", s.ema, "."));
  job.optimizer = {.kind = parse_optimizer(s.optimizer),
                   .momentum = s.momentum,
                   .weight_decay = s.weight_decay.value(),
                   .max_norm = s.clip.value()};
  job.state.samples_per_epoch = job.mix.size();
  return job;
}

NamedTensors first_weights(const TrainingJob& job) {
  NamedTensors state = job.model.make(Stream::create(Device::cpu()), job.settings.seed, job.settings.model_settings)
                           ->parameters()
                           .state();
  if (const auto initialise = choose_recipe(job).initialise) initialise(state);
  return state;
}

TrainingJob open_new_job(TrainSettings settings, const OwnParts& own) {
  if (own.model) {
    TrainingJob job = open_job(std::move(settings), own);
    if (job.settings.partial)
      fail<UsageError>("a model of one's own takes whole weights only. Fill in the job's weights instead.");
    if (!job.settings.weights.empty()) job.weights = read_tensor_file(weights_file(job.settings.weights)).tensors;
    return job;
  }
  if (settings.weights.empty()) {
    if (settings.model.empty())
      fail<UsageError>("say what to train, as in ", option("model", models().front().name), ".");
    TrainingJob job = open_job(std::move(settings), own);
    if (choose_recipe(job).initialise != nullptr) job.weights = first_weights(job);
    return job;
  }
  Weights stored = (settings.partial ? read_partial_weights : read_weights)(settings.weights, settings.model);
  settings.model = stored.model->name;
  if (!settings.partial) stored.resolve(settings.model_settings);
  if (settings.recipe.empty() && !settings.partial) settings.recipe = fine_tuning_name;
  TrainingJob job = open_job(std::move(settings), own, &stored);
  if (job.settings.partial) {
    job.weights = first_weights(job);
    for (const std::string& line : load_partially(stored, job.weights)) job.summary.push_back(line);
  } else {
    if (!stored.left_out.empty()) job.summary.push_back(stored.notice());
    job.weights = std::move(stored.state);
  }
  return job;
}

// A run stores a setting for each loss that its program had registered. Another program may lack those that were off.
void drop_unused_losses(const ModelInfo& model, TrainSettings& stored, TrainSettings& settings) {
  for (const auto& [name, value] : ModelSettings(stored.model_settings)) {
    if (model.rule(name) != nullptr) continue;
    if (value != "off" && value != "false") {
      fail("the run in ", stored.out, " has ", model_option(name), " ", value,
           ", which this program lacks. Continue it with the program that began it.");
    }
    stored.model_settings.erase(name);
    settings.model_settings.erase(name);
  }
}

// The scores of a resumed run hold only for the samples and settings that they were measured with.
void carry_scores_over(TrainingJob& job, const Checkpoint& checkpoint) {
  const RunState& before = checkpoint.state;
  RunState& state = job.state;
  const TrainSettings& was = checkpoint.settings;
  if (job.validation.empty()) state.validation_key = before.validation_key;
  // A checkpoint from kinet 0.1 has no key.
  const bool same_validation = before.validation_key.empty()
                                   ? job.settings.val == was.val && job.settings.hold_out == was.hold_out
                                   : state.validation_key == before.validation_key;
  if (!job.in_place || !same_validation) state.best_score = state.first_score = state.last_score = std::nullopt;
  const Path best = Path(was.out) / best_weights_name;
  if (job.in_place && !state.best_score && !job.validation.empty() && is_file(best))
    job.earlier_best = read_tensor_file(best).tensors;
}

}  // namespace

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

TrainingJob new_job(TrainSettings settings, const OwnParts& own) {
  SettingKeys given = keys_of_settings(settings);
  TrainingJob job = open_new_job(std::move(settings), own);
  job.state.first_settings = std::move(given);
  return job;
}

TrainingJob resumed_job(Checkpoint checkpoint, TrainSettings settings, const OwnParts& own) {
  TrainSettings& was = checkpoint.settings;
  if (const ModelInfo* typed = model_typed_as(settings.model); typed != nullptr && !own.model)
    settings.model = typed->name;
  for (const auto& [flag, field] : {std::pair{"model", &TrainSettings::model},
                                    {"recipe", &TrainSettings::recipe},
                                    {"weights", &TrainSettings::weights},
                                    {"optimizer", &TrainSettings::optimizer}}) {
    if (settings.*field == was.*field) continue;
    fail<UsageError>(option_or("resume", "resuming"), " cannot change ", option(flag), ": the run in ", was.out,
                     " has '", was.*field, "'. Leave that out, or start a new run with ", option("weights", was.out),
                     ".");
  }
  const ModelInfo model = model_of(was, own);
  drop_unused_losses(model, was, settings);
  for (const auto& [name, value] : model.stored_part(was.model_settings)) {
    if (settings.model_settings.emplace(name, value).first->second == value) continue;
    fail<UsageError>(option_or("resume", "resuming"), " cannot change ", model_option(name), ": the run in ", was.out,
                     " has '", value, "'. Leave that out.");
  }
  std::error_code absent;
  const bool in_place = std::filesystem::equivalent(settings.out, was.out, absent);
  const bool same_share = settings.hold_out == was.hold_out;
  TrainingJob job =
      open_job(std::move(settings), own, nullptr, same_share ? checkpoint.state.held_out : std::vector<uint64_t>());
  if (checkpoint.state.samples_per_epoch != job.mix.size()) {
    job.summary.push_back(text("An epoch had ", checkpoint.state.samples_per_epoch, " samples and now has ",
                               job.mix.size(), ", so their order changes."));
  }
  job.in_place = in_place;
  const RunState opened = std::exchange(job.state, checkpoint.state);
  job.state.samples_per_epoch = opened.samples_per_epoch;
  job.state.held_out = opened.held_out;
  job.state.validation_key = opened.validation_key;
  carry_scores_over(job, checkpoint);
  job.checkpoint_stamp = checkpoint.stamp;
  if (!checkpoint.notice.empty()) job.summary.insert(job.summary.begin(), checkpoint.notice);
  job.weights = std::move(checkpoint.weights);
  job.average = std::move(checkpoint.average);
  job.optimizer_state = std::move(checkpoint.optimizer);
  if (job.weights.empty() || job.optimizer_state.empty()) {
    fail("the checkpoint in ", was.out, " has lost its tensors. Start a new run with ", option("weights", was.out),
         ".");
  }
  job.summary.push_back(text("Resuming ", was.out, " after step ", job.state.step, "."));
  return job;
}

}  // namespace kinet
