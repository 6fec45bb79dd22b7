#include <kinet/apps/chosen_weights.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/score_table.h>
#include <kinet/data/files/output.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/data/sets/pairs/submission.h>
#include <kinet/data/sets/source.h>
#include <kinet/inference/flow_estimator.h>
#include <kinet/inference/video/footage.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/metrics/track_metrics.h>
#include <kinet/train/tasks/task.h>

namespace kinet::apps {
namespace {

void write_submission(const Arguments& arguments, const Weights& weights, const DeviceChoice& chosen) {
  for (const char* flag : {"csv", "json", "scale"}) {
    if (arguments.has(flag)) fail<UsageError>("--", flag, " means nothing with --submit. Leave it out.");
  }
  const Path folder = arguments.required("submit", "");
  const std::vector<DataSource> sources = data_sources(arguments, "data", parse_roots(arguments.all("root")));
  if (sources.size() > 1) fail<UsageError>("a submission is for one benchmark. Give --data one folder.");
  if (is_folder(folder))
    fail<UsageError>(folder.string(),
                     " is there already, and a submission must hold nothing else. Give --submit a new folder.");
  const std::vector<TestSequence> sequences = list_test_sequences(sources[0].path);
  FlowEstimator model(weights, {.device = chosen.device,
                                .threads = chosen.options.threads,
                                .precision = chosen.options.precision,
                                .settings = apply_model_flags(arguments),
                                .warm_start = arguments.get("warm-start", false)});
  const PendingOutput output({.path = folder, .role_of = [](const Path&) { return OutputSpec::similar; }});
  Console console;
  console.notice(
      text("Running ", model.model_name(), weights.model->describe(model.settings()), " on ", chosen.description, "."));
  int64_t written = 0;
  for (size_t done = 0; const TestSequence& sequence : sequences) {
    model.reset();
    for (size_t i = 0; i < sequence.frames.size(); ++i) {
      const std::optional<FlowField> flow = model.next(read_image(sequence.frames[i]));
      if (i == 0) continue;
      if (!flow)
        fail(sequence.frames[i].string(), " is not of the size of the frame before it. Unpack the data set again.");
      make_folder((output.path() / sequence.flows[i - 1]).parent_path());
      write_flow(output.path() / sequence.flows[i - 1], *flow);
      ++written;
    }
    ++done;
    console.progress(static_cast<double>(done) / static_cast<double>(sequences.size()), text(written, " flows"),
                     done % 20 == 0);
  }
  console.finish();
  output.finish();
  console.notice(text("Wrote ", written, " flows to ", folder.string(), "."));
}

const Command command{
    .name = "evaluate",
    .purpose = "Scores a model's weights on a data set, with the metrics and the protocol of the model's authors.",
    .usage = "[--weights FILE] --data SETS [--json]",
    .examples =
        "  # Score a run's best weights on Vimeo90K's test split.\n"
        "  evaluate --weights runs/ifrnet/best.safetensors --data ~/vimeo_triplet\n"
        "  # Score on two named sets, and print JSON.\n"
        "  evaluate --weights runs/ifrnet --data snu-hard+ucf101 --root snu=DIR --root ucf101=DIR --json\n"
        "  # Score a flow model on both of Sintel's passes.\n"
        "  evaluate --weights runs/rpknet --data sintel-clean+sintel-final --root sintel=DIR --iters 32\n",
    .groups =
        {{"Evaluation",
          {{"weights", "FILE",
            "A PyTorch checkpoint, a safetensors file, the folder of a training run, a published name such as "
            "rpknet-things, a URL or hf:OWNER/REPO/FILE (default: the bundled "
            "ifrnet-s)"},
           {"model", "NAME",
            "Use this model's bundled weights. With --weights, refuse those of any other model (default: "
            "recognised from the weights)"},
           {"data", "SETS", "A folder, a video, a list file, the word synthetic, or several named sets joined by +"},
           {"root", "NAME=DIR", "The folder of a named set. Repeat it for each set"},
           {"json", nullptr, "Print the scores as one JSON object"},
           {"csv", "FILE", "Also write the scores of each sample to this file"},
           {"submit", "DIR",
            "Instead of scoring, write the flow of Sintel's or KITTI's test frames into this folder, as their "
            "benchmarks take it",
            rare},
           {"warm-start", nullptr,
            "With --submit, start each of Sintel's pairs from the flow of the one before (rpknet)", rare},
           {"scale", "S",
            "For interpolation, estimate motion on frames resized by S (default: as the benchmark prescribes)", rare},
           {"results", "DIR",
            "Score a tracker's output instead of weights: a folder with a table VIDEO.txt or VIDEO.csv, or infer's "
            "VIDEO.json, for each video",
            rare}}}},
    .model_flags = ModelFlags::inference};

std::vector<Benchmark> open_benchmarks(const Arguments& arguments, const Task& task, const ModelSettings& settings) {
  const SetOptions options{
      .size = parse_size(settings.contains("input-size") ? settings.at("input-size") : "").value_or(Size{256, 256}),
      .scale = arguments.get("scale", std::optional<double>())};
  std::vector<Benchmark> benchmarks;
  for (const DataSource& source : data_sources(arguments, "data", parse_roots(arguments.all("root")))) {
    for (const Benchmark& benchmark : task.open_benchmarks(source, options)) benchmarks.push_back(benchmark);
  }
  return benchmarks;
}

void score_samples(const Benchmark& benchmark, const Model& model, ScoreTable& table, Console& console) try {
  table.begin_set(benchmark);
  console.notice("Scoring on " + benchmark.description);
  for (int64_t done = 1; done <= benchmark.size; ++done) {
    table.add_sample(benchmark.describe(done - 1), benchmark.score(model, done - 1, [] {}));
    console.progress(static_cast<double>(done) / static_cast<double>(benchmark.size),
                     text(benchmark.name, " ", done, "/", benchmark.size), done % 100 == 0);
  }
  console.finish();
} catch (...) {
  console.finish();
  throw;
}

void score_result_files(const Arguments& arguments) {
  if (arguments.has("weights")) fail<UsageError>("--weights and --results both say what to score. Give one of them.");
  const Path folder = arguments.required("results", "");
  ScoreTable table(arguments);
  for (const DataSource& source : data_sources(arguments, "data", parse_roots(arguments.all("root")))) {
    ObjectSet set = open_objects(source, Split::test, {256, 256});
    require_truth(set, source);
    TrackResults results = read_results(set, folder);
    Benchmark benchmark = tracking_benchmark(set);
    benchmark.notes.insert(benchmark.notes.end(), results.notes.begin(), results.notes.end());
    table.begin_set(benchmark);
    Console().notice("Scoring on " + describe_objects(set));
    for (size_t i = 0; i < set.videos.size(); ++i)
      table.add_sample(set.videos[i].name,
                       tally_tracks(set, set.videos[i], std::move(results.videos[i]), results.by_class));
  }
  table.print(folder);
}

int evaluate(const Arguments& arguments) try {
  use_videos_as_data();
  use_markup_formats();
  if (arguments.has("results")) {
    score_result_files(arguments);
    return 0;
  }
  const DeviceChoice chosen = choose_device(arguments, Precision::tf32);
  arguments.required("data", "a folder, a list file or synthetic");
  const Weights weights = chosen_weights(arguments, arguments.has("submit") ? "rpknet" : "ifrnet-s");
  if (arguments.has("submit")) {
    write_submission(arguments, weights, chosen);
    return 0;
  }
  if (arguments.has("warm-start")) fail<UsageError>("--warm-start is only for --submit. Leave it out.");
  ScoreTable table(arguments);
  const ModelSettings settings = weights.resolve(apply_model_flags(arguments));
  const std::vector<Benchmark> benchmarks = open_benchmarks(arguments, task_of(*weights.model), settings);
  bind_thread(chosen.device);
  const std::unique_ptr<Model> model = weights.instantiate(Stream::create(chosen.device, chosen.options), settings);
  Console console;
  for (const std::string& line : notices_about(weights, arguments)) console.notice(line);
  console.notice(
      text("Scoring ", weights.model->name, weights.model->describe(settings), " on ", chosen.description, "."));

  for (const Benchmark& benchmark : benchmarks) score_samples(benchmark, *model, table, console);
  table.print(weights.model->name);
  return 0;
} catch (const OutOfMemory& error) {
  fail(error.what(),
       " Score with more memory, or if that is a GPU's, with --device cpu. For interpolation a smaller --scale also "
       "helps, but changes the scores.");
}

}  // namespace

int start_evaluate(int argc, char** argv) { return run_command(argc, argv, command, evaluate); }

}  // namespace kinet::apps
