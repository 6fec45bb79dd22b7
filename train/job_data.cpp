#include <kinet/core/base/option.h>
#include <kinet/train/fine_tuning.h>
#include <kinet/train/job_data.h>
#include <kinet/train/tasks/task.h>

#include <algorithm>

namespace kinet {
namespace {

void adopt_settings(TrainingJob& job, const DataSource& source, const ModelSettings& needed) {
  for (const auto& [name, value] : needed) {
    std::string& setting = job.settings.model_settings.emplace(name, value).first->second;
    if (setting != value && job.model.rule(name)->shapes_weights) {
      fail("the set ", source.label(), " has ", value, " ", name, ", but ",
           job.mix.size() > 0 ? "the set before it has " : "the weights have ", setting,
           job.mix.size() > 0
               ? ". Train on them one at a time."
               : text(". To fine-tune with new ones, give ", option("weights"), " with ", option("partial"), "."));
    }
    setting = value;
  }
}

// Fine-tuning holds some samples out unless it has other validation data, and scores few of them so as to start soon.
HoldOut hold_out_of(const TrainingJob& job, const DataSource& source) {
  const TrainSettings& s = job.settings;
  if (s.hold_out) return {.share = *s.hold_out, .most_scored = 500, .required = true};
  const bool needs_some =
      s.recipe == fine_tuning_name && !s.val && job.validation.empty() && !task_of(job.model).held_out(source);
  return {.share = needs_some ? 0.1 : 0, .most_scored = 32};
}

// Returns what was held out.
std::vector<Benchmark> open_training_data(TrainingJob& job, Recipe recipe, ModelSettings trained_with) {
  TrainSettings& s = job.settings;
  if (job.mix.size() > 0)
    job.summary.push_back(text("Training on ", job.mix.size(), " samples of the application's own."));
  if (s.data.empty() && job.mix.size() == 0) {
    s.data = recipe.data.starts_with("synthetic-") ? parse_mix(recipe.data, {}) : std::vector{DataSource{"synthetic"}};
    job.summary.push_back(
        text("No ", option_or("data", "data"), " was given, so this trains on the built-in synthetic scenes."));
  }
  recipe.settings = job.model.settle(s.model_settings);
  if (s.no_augment) recipe.augmentation = "none";
  ModelSettings otherwise;
  std::vector<Benchmark> held_out;
  for (const DataSource& source : s.data) {
    const SetOptions options{.size = s.crop.value(), .tolerant = s.skip_bad, .hold_out = hold_out_of(job, source)};
    for (const TrainingSet& set : task_of(job.model).open_training(source, recipe, options)) {
      if (set.held_out) held_out.push_back(*set.held_out);
      if (set.sparse) trained_with.clear();  // Losses on the features need the flow of every pixel.
      job.summary.push_back(text("Training on ", set.description,
                                 source.repeats > 1 ? text(", ", source.repeats, " times an epoch") : ""));
      adopt_settings(job, source, set.settings);
      otherwise.insert(set.otherwise.begin(), set.otherwise.end());
      job.mix.add(set.samples, source.repeats);
    }
  }
  for (const auto& [name, value] : otherwise) {
    if (job.model.settle(s.model_settings).at(name) == job.model.rule(name)->usual) s.model_settings[name] = value;
  }
  s.model_settings.merge(trained_with);
  return held_out;
}

void open_validation_data(TrainingJob& job, const std::vector<Benchmark>& held_out) {
  const TrainSettings& s = job.settings;
  const Task& task = task_of(job.model);
  for (const Benchmark& benchmark : held_out) {
    if (s.val && s.val->empty()) break;
    job.summary.push_back("Validating on " + benchmark.description);
    job.validation.push_back(benchmark);
  }
  std::vector<DataSource> sources = s.val.value_or(std::vector<DataSource>());
  for (const DataSource& source : s.val ? std::vector<DataSource>() : s.data) {
    const std::optional<DataSource> part =
        s.hold_out > 0.0 && !source.path.empty() ? std::nullopt : task.held_out(source);
    if (part && std::find(sources.begin(), sources.end(), *part) == sources.end()) sources.push_back(*part);
  }
  for (const DataSource& source : sources) {
    for (const Benchmark& benchmark : task.open_benchmarks(source, {s.crop.value(), s.skip_bad})) {
      job.summary.push_back("Validating on " + benchmark.description);
      job.validation.push_back(benchmark);
    }
    const auto is_same = [&](const DataSource& trained) {
      return trained.path == source.path && !task.held_out(trained);
    };
    if (!source.path.empty() && std::any_of(s.data.begin(), s.data.end(), is_same)) {
      job.summary.push_back(
          text("Validation may use samples that are trained on (", source.name, "), and flatter the model."));
    }
  }
  if (job.validation.empty() && s.recipe == fine_tuning_name && !s.val && !s.hold_out)
    job.summary.push_back(text("There are too few samples to hold some out, so nothing is scored. Give ", option("val"),
                               " to see whether it helps."));
  if (job.validation.empty() && s.val_every)
    fail<UsageError>(option("val-every"), " has nothing to score. Name a set with ", option("val"), ".");
}

}  // namespace

void open_data(TrainingJob& job, const Recipe& recipe, const ModelSettings& trained_with) {
  open_validation_data(job, open_training_data(job, recipe, trained_with));
}

}  // namespace kinet
