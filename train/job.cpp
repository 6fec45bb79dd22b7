#include <kinet/core/error.h>
#include <kinet/data/triplets/augmentation.h>
#include <kinet/models/weights.h>
#include <kinet/train/interpolation_task.h>
#include <kinet/train/job.h>

#include <algorithm>

namespace kinet {
namespace {

const Recipe& find_recipe(const ModelInfo& model, const std::string& name) {
  std::vector<std::string> names;
  for (const Recipe& recipe : model.recipes) {
    if (recipe.name == name) return recipe;
    names.push_back(recipe.name);
  }
  fail<UsageError>(model.name, " has no recipe '", name, "'. Use one of ", join(names), ".");
}

void settle_crop(TrainingJob& job, const Recipe& recipe) {
  const int stride = job.model.stride;
  const Size wanted = job.settings.crop.value_or(recipe.crop);
  if (std::min(wanted.width, wanted.height) < stride) {
    fail<UsageError>("--crop ", wanted, " is too small for ", job.model.name, ". Give ", Size{stride, stride},
                     " or more.");
  }
  const Size crop{wanted.width / stride * stride, wanted.height / stride * stride};
  if (crop != wanted)
    job.summary.push_back(text("The crop is ", crop, ": its sides must be multiples of ", stride, "."));
  job.settings.crop = crop;
}

std::string describe(const TripletSet& set, const DataSource& source, bool tolerant) {
  const Size size = check_triplets(set, tolerant);
  return text(set.name, ": ", set.size, " triplets (", set.layout, ", ", size, set.has_flows ? ", with flow" : "", ")",
              source.repeats > 1 ? text(", ", source.repeats, " times an epoch") : "");
}

// Returns whether all of it is GoPro.
bool open_training_data(TrainingJob& job) {
  TrainSettings& s = job.settings;
  if (s.data.empty()) {
    s.data = {{.name = "synthetic"}};
    job.summary.emplace_back("No --data was given, so this trains on the built-in synthetic scenes.");
  }
  bool gopro = true;
  for (const DataSource& source : s.data) {
    for (const TripletSet& set : open_triplets(source, Split::train, s.crop.value())) {
      job.summary.push_back("Training on " + describe(set, source, s.skip_bad));
      job.mix.add(training_samples(set, s.crop.value()), source.repeats);
      gopro = gopro && set.layout == "GoPro";
    }
  }
  return gopro;
}

void open_validation_data(TrainingJob& job) {
  const TrainSettings& s = job.settings;
  std::vector<DataSource> sources = s.val.value_or(std::vector<DataSource>());
  for (const DataSource& source : s.val ? std::vector<DataSource>() : s.data) {
    const std::optional<DataSource> part = held_out_part(source);
    if (part && std::find(sources.begin(), sources.end(), *part) == sources.end()) sources.push_back(*part);
  }
  for (const DataSource& source : sources) {
    for (const TripletSet& set : open_triplets(source, Split::test, s.crop.value())) {
      job.summary.push_back("Validating on " + describe(set, source, s.skip_bad));
      job.validation.push_back(interpolation_benchmark(set));
    }
    const auto is_same = [&](const DataSource& trained) {
      return trained.path == source.path && !held_out_part(trained);
    };
    if (!source.path.empty() && std::any_of(s.data.begin(), s.data.end(), is_same)) {
      job.summary.push_back(
          text("Validation may use samples that are trained on (", source.name, "), and flatter the model."));
    }
  }
  if (sources.empty() && s.val_every) fail<UsageError>("--val-every has nothing to score. Name a set with --val.");
}

void settle_schedule(TrainingJob& job, const Recipe& recipe) {
  TrainSettings& s = job.settings;
  const int batch = s.batch_size.value();
  const int64_t per_epoch = std::max<int64_t>(job.mix.size() / batch, 1);
  if (!s.steps && !s.epochs) s.epochs = recipe.epochs;
  const int64_t steps = s.steps ? *s.steps : s.epochs.value() * per_epoch;
  const ScheduleKind kind = parse_schedule(s.schedule);
  const bool cycle = kind == ScheduleKind::one_cycle;
  // One-cycle ends where PyTorch's does. The others keep the recipe's ratio.
  const double fall = cycle ? 1 / 25e4 : recipe.final_learning_rate / recipe.learning_rate;
  job.schedule = {.kind = kind,
                  .steps = steps,
                  .peak = s.lr.value(),
                  .final_rate = s.final_lr.value_or(s.lr.value() * fall),
                  .warmup = s.warmup.value_or(cycle ? steps / 20 : 0),
                  .decay_every = s.decay_every.value_or(std::max<int64_t>((steps + 2) / 3, 1)),
                  .decay_factor = s.decay_factor};
  job.validate_every = s.val_every.value_or(recipe.epochs_per_validation * per_epoch);
  job.summary.push_back(text("Global batch ", batch, " of ", s.crop.value(), " crops; ", steps, " steps in all, ",
                             per_epoch, " an epoch; ", s.optimizer, " at ", s.lr.value(), ", ", s.schedule, "."));
  if (job.mix.size() < batch) job.summary.emplace_back("There are fewer samples than one batch, so they are repeated.");
}

TrainingJob open_job(TrainSettings settings) {
  validate(settings);
  if (settings.steps && settings.epochs)
    fail<UsageError>("--steps and --epochs both set the length. Give one of them.");
  TrainingJob job{.settings = std::move(settings), .preview = interpolation_preview};
  TrainSettings& s = job.settings;
  job.model = find_model(s.model);
  const Recipe& first = job.model.recipes.front();
  settle_crop(job, s.recipe.empty() ? first : find_recipe(job.model, s.recipe));
  const bool gopro = open_training_data(job);
  if (s.recipe.empty()) s.recipe = gopro ? "gopro" : first.name;
  const Recipe& recipe = find_recipe(job.model, s.recipe);
  s.batch_size = s.batch_size.value_or(recipe.batch_size);
  s.lr = s.lr.value_or(recipe.learning_rate);
  open_validation_data(job);
  settle_schedule(job, recipe);
  job.optimizer = {
      .kind = parse_optimizer(s.optimizer), .momentum = s.momentum, .weight_decay = s.weight_decay, .max_norm = s.clip};
  job.pixels_per_pass = int64_t{first.per_device} * first.crop.width * first.crop.height;
  job.state.samples_per_epoch = job.mix.size();
  return job;
}

}  // namespace

TrainingJob new_job(TrainSettings settings) {
  NamedTensors weights;
  if (!settings.weights.empty()) {
    Weights stored = read_weights(settings.weights, settings.model);
    settings.model = stored.model->name;
    weights = std::move(stored.state);
  }
  if (settings.model.empty()) fail<UsageError>("say what to train, as in --model ", models().front().name, ".");
  TrainingJob job = open_job(std::move(settings));
  job.weights = std::move(weights);
  return job;
}

TrainingJob resumed_job(Checkpoint checkpoint, TrainSettings settings) {
  const TrainSettings& was = checkpoint.settings;
  for (const auto& [flag, field] : {std::pair{"model", &TrainSettings::model},
                                    {"recipe", &TrainSettings::recipe},
                                    {"weights", &TrainSettings::weights},
                                    {"optimizer", &TrainSettings::optimizer}}) {
    if (settings.*field == was.*field) continue;
    fail<UsageError>("--resume cannot change --", flag, ": the run in ", was.out, " has '", was.*field,
                     "'. Leave that flag out, or start a new run with --weights ", was.out, ".");
  }
  std::error_code absent;
  const bool in_place = std::filesystem::equivalent(settings.out, was.out, absent);
  const bool scores_compare = in_place && settings.val == was.val;
  TrainingJob job = open_job(std::move(settings));
  if (checkpoint.state.samples_per_epoch != job.mix.size()) {
    job.summary.push_back(text("An epoch had ", checkpoint.state.samples_per_epoch, " samples and now has ",
                               job.mix.size(), ", so their order changes."));
  }
  job.in_place = in_place;
  job.state = checkpoint.state;
  job.state.samples_per_epoch = job.mix.size();
  if (!scores_compare) job.state.best_score.reset();
  job.weights = std::move(checkpoint.weights);
  job.optimizer_state = std::move(checkpoint.optimizer);
  if (job.weights.empty() || job.optimizer_state.empty()) {
    fail("the checkpoint in ", was.out, " has lost its tensors. Start a new run with --weights ", was.out, ".");
  }
  job.summary.push_back(text("Resuming ", was.out, " after step ", job.state.step, "."));
  return job;
}

}  // namespace kinet
