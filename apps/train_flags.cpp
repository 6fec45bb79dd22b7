#include <kinet/apps/fetch_weights.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/train_flags.h>
#include <kinet/core/base/option.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/recipes/recipes.h>

#include <algorithm>

namespace kinet::apps {
namespace {

using Sources = std::vector<DataSource>;

void move_to_roots(Sources& sources, const Roots& roots) {
  for (DataSource& source : sources) {
    if (roots.contains(source.name)) source.path = roots.at(source.name);
  }
}

void apply_data_flags(TrainSettings& settings, const Arguments& arguments) {
  Roots roots = parse_roots(arguments.all("root"));
  move_to_roots(settings.data, roots);
  if (settings.val) move_to_roots(*settings.val, roots);
  const auto remember = [&](const Sources& sources) {
    for (const DataSource& source : sources) roots.emplace(source.name, source.path);
  };
  remember(settings.data);
  if (arguments.has("data")) settings.data = data_sources(arguments, "data", roots);
  if (settings.data.empty() && !roots.empty() && (!settings.recipe.empty() || !arguments.has("val"))) {
    if (settings.model.empty() && !settings.weights.empty())
      settings.model = read_partial_weights(settings.weights).model->name;
    if (settings.model.empty() || settings.recipe.empty())
      fail<UsageError>("--root only says where a set is. Name the sets with --data, or give --model and --recipe.");
    settings.data = parse_mix(find_recipe(find_model(settings.model), settings.recipe).data, roots);
    settings.train_on_val = arguments.get("train-on-val", true);  // The published scores are of runs on all of that.
  }
  if (!arguments.has("val")) return;
  Arguments given = arguments;  // "none" cancels the sets before it.
  std::vector<std::string>& mixes = given.flags["val"];
  mixes.erase(mixes.begin(), std::find(mixes.rbegin(), mixes.rend(), "none").base());
  settings.val = mixes.empty() ? Sources() : data_sources(given, "val", roots);
}

}  // namespace

Command train_command() {
  return {
      .name = "train",
      .purpose =
          "Trains a model. Whatever you do not set comes from a recipe, which holds the model's published settings.",
      .usage = "--model NAME [--data SETS] [--gpus N] | --resume DIR",
      .examples =
          "  # Train on four GPUs, on the built-in synthetic scenes.\n"
          "  train --model ifrnet --gpus 4\n"
          "  # Train on Vimeo90K, on GPUs 2 and 3.\n"
          "  train --model ifrnet --data ~/vimeo_triplet --gpus 2,3\n"
          "  # Fine-tune on your own footage.\n"
          "  train --weights runs/ifrnet --data clip.mp4 --out runs/tuned\n"
          "  # Mix two data sets, with yours three times in each epoch.\n"
          "  train --model ifrnet --data 'vimeo+3*mine' --root vimeo=DIR --root mine=DIR --val vimeo-test\n"
          "  # Repeat a published stage of training.\n"
          "  train --model rpknet --recipe chairs --root chairs=DIR\n"
          "  # Start a tracker from weights that have other classes.\n"
          "  train --model dla --data ~/kitti_tracking --weights nuscenes.pth --partial\n"
          "  # Continue a run that was stopped.\n"
          "  train --resume runs/ifrnet\n",
      .groups =
          {{"Run",
            {{"model", "NAME", "The model to train: " + model_names()},
             {"recipe", "NAME",
              "The published settings to start from, such as vimeo, chairs or kitti (default: the recipe that fits the "
              "data, synthetic or synthetic-gpu without data, or fine-tune with --weights). An unknown name lists the "
              "model's recipes"},
             {"weights", "FILE",
              "Fine-tune these weights: a file, a published name such as rpknet-things, a URL or hf:OWNER/REPO/FILE "
              "(default: random ones)"},
             {"freeze", "PARTS",
              "Leave these parts of the model as they are, such as encoder. Separate several with commas"},
             {"freeze-statistics", nullptr,
              "Keep the batch norms' running statistics. Write =false to switch this off (default: on when fine-tuning "
              "with a batch under 16)",
              rare},
             {"config", "FILE", "Take flags from a JSON object, such as {\"lr\": 2e-5}. The command line wins"},
             {"partial", nullptr, "Load only the tensors of --weights that fit the model, and list the others"},
             {"resume", "DIR", "Continue the run in this folder from its last checkpoint, with its settings"},
             {"out", "DIR",
              "The folder for weights, checkpoints and logs. The same command continues the run in it (default: "
              "runs/MODEL)"},
             {"steps", "N", "The length of the whole run, in optimiser steps (default: the recipe's)"},
             {"epochs", "N", "The length of the whole run, in epochs"},
             {"seed", "N", "The seed for the first weights, the order of samples and augmentation (default: 1234)",
              rare}}},
           {"Data",
            {{"data", "SETS",
              "A folder, a video, a list file, or a mix of named sets such as vimeo+3*mine (default: synthetic)"},
             {"root", "NAME=DIR", "The folder of a named set. Repeat it for each set"},
             {"val", "SETS", "The validation data, or none (default: the test split of --data, if it has one)"},
             {"hold-out", "SHARE",
              "Validate on this share of --data, in whole clips or stretches (default: 0.1 when fine-tuning with no "
              "other validation data, and otherwise 0)"},
             {"train-on-val", nullptr,
              "Do not leave the frames of --val out of training (default: only with a recipe's own data)", rare},
             {"crop", "WxH", "The size of the training crops (default: the recipe's)"},
             {"batch-size", "N", "The samples in one step, over all devices (default: the recipe's)"},
             {"teacher", "FILE",
              "Weights of a flow model, named as for --weights. It gives an interpolator's samples the flow that "
              "IFRNet's "
              "distillation loss needs (default: none)"},
             {"no-augment", nullptr, "Crop the samples, but do not augment them", rare},
             {"skip-bad", nullptr, "Skip and count samples that cannot be read, instead of stopping", rare},
             {"workers", "N", "Data loader threads in this process (default: chosen from the number of CPUs)", rare},
             {"queue-mb", "N", "The megabytes that the data loader may hold in this process (default: 512)", rare},
             {"cache-mb", "N",
              "The megabytes of decoded samples that this process keeps (default: on GPUs, a quarter of the free "
              "memory)",
              rare}}},
           {"Device",
            {{"gpus", "N|IDS",
              "A number of GPUs, as in 4, or their ids, as in 2,3. Write one id as 2, (default: one GPU)"},
             {"accumulate", "N",
              "Accumulate gradients over N passes in each step, which saves memory (default: as few as should fit)"},
             {"replicas", "N", "Train with N data-parallel replicas on the CPU (default: 1)", rare},
             {"independent", nullptr, "Under a launcher, make a run of this process alone, as for a sweep", rare},
             no_graphs_flag(),
             {"timeout", "SECONDS",
              "Stop with an error after waiting this long for data or another replica (default: 600)", rare}}},
           {"Optimiser",
            {{"optimizer", "NAME",
              "adamw, adam, sgd or muon (default: the recipe's, which is adamw in the published ones)"},
             {"lr", "RATE", "The peak learning rate (default: the recipe's)"},
             {"schedule", "NAME",
              "The learning-rate schedule: cosine, one-cycle, step or constant (default: the recipe's)"},
             {"final-lr", "RATE",
              "The learning rate at which cosine and one-cycle end (default: a fixed share of --lr)", rare},
             {"warmup", "STEPS",
              "Steps of linear warm-up (default: the recipe's; or 5% of the run for one-cycle, and otherwise 0)", rare},
             {"decay-every", "STEPS",
              "How often the step schedule lowers the learning rate (default: the recipe's, or a third of the run)",
              rare},
             {"decay-factor", "F", "What the step schedule then multiplies it by (default: the recipe's, or 0.1)",
              rare},
             {"momentum", "F", "The momentum of SGD and Muon, or Adam's first beta (default: 0.9)", rare},
             {"weight-decay", "F", "The weight decay (default: the recipe's)", rare},
             {"clip", "NORM", "Clip the gradient to this total norm; 0 does not clip (default: the recipe's)", rare},
             {"ema", "DECAY",
              "Validate and save a moving average of the weights, with a decay such as 0.999 (default: 0, for none)"},
             {"skip-nonfinite", "N", "Skip up to N steps whose loss or gradient is NaN or infinite (default: 0)",
              rare}}},
           {"Logging",
            {{"save-every", "STEPS", "How often to save a checkpoint; 0 saves only at the end (default: 1000)"},
             {"val-every", "STEPS", "How often to validate (default: the recipe's)"},
             {"log-every", "STEPS", "How often to log the loss (default: 10)", rare},
             {"preview-every", "STEPS", "How often to save an image of a prediction; 0 saves none (default: 1000)",
              rare}}}},
      .model_flags = ModelFlags::training};
}

TrainSettings apply_flags(TrainSettings settings, const Arguments& arguments) {
  // Flags that say one thing in different ways replace the stored ones together.
  const TrainSettings defaults;
  if (arguments.has("steps") || arguments.has("epochs")) settings.steps = settings.epochs = std::nullopt;
  if (arguments.has("device") || arguments.has("gpus") || arguments.has("replicas")) {
    settings.device = defaults.device;
    settings.gpus = defaults.gpus;
    settings.replicas = defaults.replicas;
  }
  for_each_setting(settings, [&]<class Field>(const char* flag, Field& field) {
    if constexpr (std::is_same_v<Field, ModelSettings>) {
      field = apply_model_flags(arguments, field);
    } else if constexpr (!std::is_same_v<Field, Sources> && !std::is_same_v<Field, std::optional<Sources>>) {
      field = arguments.get(flag, field);
    }
  });
  if (arguments.has("freeze")) settings.freeze = join(arguments.all("freeze"), ",");
  if (arguments.has("teacher"))
    settings.teacher = settings.teacher == "none" ? "" : fetch_weights(settings.teacher).string();
  const ModelInfo* model = model_typed_as(settings.model);
  if (model != nullptr) settings.model = model->name;
  const bool may_track = model == nullptr || model->task == TaskKind::tracking;  // A tracker's crop is its input size.
  if (may_track && arguments.has("input-size") && !arguments.has("crop"))
    settings.crop = arguments.get("input-size", Size());
  validate(settings);
  apply_data_flags(settings, arguments);
  if (settings.val && settings.val->empty() && !arguments.has("val-every")) settings.val_every.reset();
  return settings;
}

std::string call_on_other_devices(const Arguments& arguments, const std::string& flags) {
  std::string call;
  for (size_t i = 0; i < arguments.words.size(); ++i) {
    const std::string& word = arguments.words[i];
    if (word == "--gpus" || word == "--device") {
      ++i;
    } else if (!word.starts_with("--gpus=") && !word.starts_with("--device=")) {
      call += shell_word(word) + " ";
    }
  }
  return call + flags;
}

}  // namespace kinet::apps
