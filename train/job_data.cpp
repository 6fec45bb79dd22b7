#include <kinet/core/base/option.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/models/config.h>
#include <kinet/train/data_split.h>
#include <kinet/train/job_data.h>

#include <algorithm>

namespace kinet {
namespace {

void adopt_settings(const ModelInfo& model, const TrainingSet& set, SettingSources& sources) {
  const ModelSettings earlier = sources.merged();
  for (const auto& [name, value] : set.settings) {
    if (earlier.contains(name) && earlier.at(name) != value && model.rule(name)->scope == SettingScope::architecture) {
      const bool is_first = !sources.data.contains(name);
      fail("the set ", set.name, " has ", value, " ", name, ", but ",
           is_first ? "the weights have " : "the set before it has ", earlier.at(name),
           is_first ? text(". To fine-tune with new ones, give ", option("weights"), " with ", option("partial"), ".")
                    : ". Train on them one at a time.");
    }
    sources.data[name] = value;
  }
  for (const auto& [name, least] : set.at_least) {
    if (setting_number<int64_t>(model.resolve(earlier), name.c_str()) < least) sources.data[name] = text(least);
  }
  sources.data_fallback.insert(set.fallback.begin(), set.fallback.end());
  if (!set.sparse) return;
  // Losses on the features need the flow of every pixel.
  std::erase_if(sources.weights, [&](const auto& each) { return model.rule(each.first)->scope == SettingScope::loss; });
}

// The recipe's share is held out unless there is other validation data, or that would be less than a sample.
double share_to_hold_out(const TrainingJob& job, const Recipe& recipe, const TrainingSet& set, bool has_own_split) {
  if (!set.frames) return 0;
  const bool needs_some = !job.settings.val && job.validation.empty() && !has_own_split;
  return job.settings.hold_out.value_or(
      needs_some && static_cast<double>(set.size) * recipe.hold_out >= 1 ? recipe.hold_out : 0);
}

// Unless the user has asked for them, few are scored, and fewer large ones, so that training starts soon.
int64_t most_scored(const TrainSettings& s, Size frames) {
  return s.hold_out ? 500 : std::clamp<int64_t>(5'000'000 / (int64_t{frames.width} * frames.height), 4, 32);
}

/// What the settings name, before it is divided.
struct OpenedData {
  std::vector<SplitSet> sets;
  std::vector<int> repeats;
  std::vector<Benchmark> validation;
  bool is_published_split = false;  ///< It is one set with the validation part that goes with it.
};

OpenedData open_sources(TrainingJob& job, Recipe recipe, SettingSources& sources) {
  TrainSettings& s = job.settings;
  if (s.data.empty() && job.mix.size() == 0) {
    s.data = recipe.data.starts_with("synthetic-") ? parse_mix(recipe.data, {}) : std::vector{DataSource{"synthetic"}};
    job.summary.push_back(
        text("No ", option_or("data", "data"), " was given, so this trains on the built-in synthetic scenes."));
  }
  recipe.settings = job.model.resolve(sources.merged());
  if (s.no_augment) recipe.augmentation = "none";
  const SetOptions options{.size = s.crop.value(), .tolerant = s.skip_bad};
  OpenedData data;
  std::vector<DataSource> own_parts;
  for (const DataSource& source : s.data) {
    std::vector<TrainingSet> sets = task_of(job.model).open_training(source, recipe, options);
    const std::optional<DataSource> part =
        s.hold_out > 0.0 && !source.path.empty() ? std::nullopt : task_of(job.model).held_out(source);
    if (part && std::find(own_parts.begin(), own_parts.end(), *part) == own_parts.end()) own_parts.push_back(*part);
    for (TrainingSet& set : sets) {
      adopt_settings(job.model, set, sources);
      const double share = share_to_hold_out(job, recipe, set, part.has_value());
      data.sets.push_back({std::move(set), share});
      data.repeats.push_back(source.repeats);
    }
  }
  data.is_published_split = s.data.size() == 1 && s.val.value_or(own_parts) == own_parts;
  for (const DataSource& source : s.val.value_or(own_parts)) {
    for (Benchmark& benchmark : task_of(job.model).open_benchmarks(source, options))
      data.validation.push_back(std::move(benchmark));
  }
  return data;
}

int64_t trained_samples(const std::vector<SplitSet>& sets) {
  int64_t count = 0;
  for (const SplitSet& each : sets) count += each.trained ? std::ssize(*each.trained) : each.set.size;
  return count;
}

void hold_out_shares(TrainingJob& job, std::vector<SplitSet>& sets) {
  job.state.held_out = hold_out(sets, job.state.held_out);
  leave_out_scored(sets, {});
  const auto is_split = [](const SplitSet& each) { return each.share > 0; };
  const auto split = std::find_if(sets.begin(), sets.end(), is_split);
  if (split == sets.end() || (!job.state.held_out.empty() && trained_samples(sets) > 0)) return;
  if (job.settings.hold_out) {
    fail(split->set.name, " has ", split->set.size,
         " samples, which are too few or too alike to hold that share out with no frame in common. Give more data, or "
         "name other data with ",
         option("val"), ".");
  }
  for (SplitSet& each : sets) each = {std::move(each.set)};
  job.state.held_out.clear();
}

// If nothing would be left, the user means to fit the validation data, as in a test of the model.
void leave_out_validation(TrainingJob& job, OpenedData& data) {
  if (data.validation.empty() || data.is_published_split) return;
  std::vector<SplitSet> apart = data.sets;
  leave_out_scored(apart, data.validation);
  const int64_t shared = trained_samples(data.sets) - trained_samples(apart);
  if (trained_samples(apart) > 0 && !job.settings.train_on_val) {
    data.sets = std::move(apart);
  } else if (shared > 0) {
    job.summary.push_back(
        text(shared, " of the samples that are trained on are validated on too, so the scores flatter the model."));
  }
}

void add_training_data(TrainingJob& job, const OpenedData& data) {
  for (size_t i = 0; i < data.sets.size(); ++i) {
    const auto& [set, share, held, trained] = data.sets[i];
    if (const int64_t shared = trained ? set.size - std::ssize(*trained) : 0;
        shared > 0 && (held.empty() || trained->empty()))
      job.summary.push_back(text("Left out of training: ", shared, " of the ", set.size, " samples of ", set.name,
                                 ", whose frames are validated on."));
    if (trained && trained->empty()) continue;
    const auto [description, samples] = set.train_on(trained, job.settings.model_settings);
    job.summary.push_back(text("Training on ", description,
                               data.repeats[i] > 1 ? text(", ", data.repeats[i], " times an epoch") : "",
                               job.teacher ? "" : set.remark));
    job.mix.add(samples, data.repeats[i]);
    job.data_key += content_key(set.size, set.frames, set.name);
  }
}

// Samples that come with their flow keep it.
void employ_teacher(TrainingJob& job, const OpenedData& data) {
  if (!job.teacher) return;
  for (const char* frame : {"first", "middle", "last"}) {
    if (!job.mix.shapes().contains(frame))
      fail<UsageError>(option("teacher"), " needs triplets, and these samples have no '", frame, "'. Leave it out.");
  }
  const auto is_exact = [](const SplitSet& each) { return each.set.has_exact_flow; };
  if (!data.sets.empty() && std::all_of(data.sets.begin(), data.sets.end(), is_exact)) {
    job.summary.emplace_back("These scenes have their exact flow, so the teacher is not used.");
    job.teacher = nullptr;
    return;
  }
  job.summary.push_back(text("The teacher is ", job.teacher->model->name, ", from ", job.teacher->path.string(), ".",
                             job.mix.shapes().contains("flow") ? " Samples that come with their flow keep it." : ""));
}

void add_validation_data(TrainingJob& job, const Recipe& recipe, const OpenedData& data) {
  const TrainSettings& s = job.settings;
  const auto add = [&](Benchmark benchmark) {
    job.summary.push_back("Validating on " + benchmark.description);
    for (const std::string& note : benchmark.notes) job.summary.back() += "\n  " + note;
    job.validation.push_back(std::move(benchmark));
  };
  for (const SplitSet& each : data.sets) {
    if (!each.held.empty() && !(s.val && s.val->empty()))
      add(each.set.score_on(each.held, most_scored(s, each.set.frame_size)));
  }
  std::for_each(data.validation.begin(), data.validation.end(), add);
  if (job.validation.empty() && recipe.hold_out > 0 && !s.val && !s.hold_out)
    job.summary.push_back(text("There are too few samples to hold some out, so nothing is scored. Give ", option("val"),
                               " to see whether it helps."));
  if (job.validation.empty() && s.val_every)
    fail<UsageError>(option("val-every"), " has nothing to score. Name a set with ", option("val"), ".");
}

// All that a validation score depends on, besides the weights.
std::string validation_key(const TrainingJob& job) {
  std::string key;
  for (const Benchmark& benchmark : job.validation)
    key += content_key(benchmark.size, benchmark.frames, text(benchmark.name, " at ", job.settings.crop.value()));
  for (const auto& [name, value] : job.settings.model_settings) {
    const SettingRule& rule = *job.model.rule(name);
    if (rule.is_for_running() || (rule.is_stored() && rule.help.empty())) key += text(name, " ", value, "; ");
  }
  return job.validation.empty() ? "" : key;
}

}  // namespace

void open_data(TrainingJob& job, const Recipe& recipe, SettingSources sources) {
  if (job.mix.size() > 0)
    job.summary.push_back(text("Training on ", job.mix.size(), " samples of the application's own."));
  OpenedData data = open_sources(job, recipe, sources);
  job.settings.model_settings = job.model.resolve(sources.merged());
  hold_out_shares(job, data.sets);
  leave_out_validation(job, data);
  add_training_data(job, data);
  employ_teacher(job, data);
  add_validation_data(job, recipe, data);
  job.state.validation_key = validation_key(job);
}

}  // namespace kinet
