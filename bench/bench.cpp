#include <kinet/apps/command.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/model_flags.h>
#include <kinet/autograd/execution/replay.h>
#include <kinet/autograd/tape.h>
#include <kinet/bench/accuracy.h>
#include <kinet/bench/profile.h>
#include <kinet/data/files/json.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/models/catalogue.h>
#include <kinet/train/distributed/deadline.h>
#include <kinet/train/optim/optimizer.h>
#include <sys/resource.h>

#include <kinet/autograd/ops.h>
#include <kinet/bench/processor.h>
#include <kinet/core/tuning.h>
#include <kinet/train/recipes/recipes.h>
#include <algorithm>
#include <iostream>

namespace kinet::apps {
namespace {

const Command command{
    .name = "bench",
    .purpose = "Times a model with random weights, and prints one line of JSON.",
    .usage = "[--model NAME] [--size WxH] [--train]",
    .examples =
        "  # Time inference.\n"
        "  bench --model ifrnet --size 1280x720 --threads 2\n"
        "  # Time a training step on a GPU.\n"
        "  bench --model ifrnet --train --device cuda --precision bf16\n",
    .groups =
        {{"Benchmark",
          {{"model", "NAME", "The model to time (default: ifrnet)"},
           {"train", nullptr, "Time a training step instead of inference"},
           {"optimizer", "NAME", "With --train: adamw, adam, sgd or muon (default: adamw)"},
           {"size", "WxH", "The size of the images (default: 1280x720, or in training the recipe's crop)"},
           {"batch-size", "N", "The samples in a batch (default: 1, or in training the recipe's share for one GPU)"},
           {"repeats", "N", "The timed runs after the warm-up, of which the median is printed (default: 3)"},
           {"profile", nullptr,
            "Run once more, and print time, GFLOP/s and GB/s for each layer, and on a GPU the launches of each kernel"},
           {"trace", "FILE", "Where --profile writes a Chrome trace (default: trace.json)", rare},
           {"export", "FILE",
            "Write the weights, the batch and the result, so that another program can repeat the work", rare},
           {"peak", nullptr, "On the CPU, add the work's GFLOP and the processor's measured peak to the JSON", rare},
           {"balance", nullptr,
            "On the CPU, add the speed-up that the division of the work allows for so many --threads", rare},
           {"error", nullptr,
            "Add the result's relative distance from fp32 on the CPU to the JSON, and fail if rounding does not "
            "explain it",
            rare},
           no_graphs_flag(),
           {"no-fusion", nullptr, "On a GPU, run each fused op as the separate ops that it is composed of"},
           {"trials", nullptr, "On a GPU, tune every op anew, and add the time of each of its forms to the JSON", rare},
           {"list", nullptr, "Print the names of the models and exit"}}}},
    .model_flags = ModelFlags::inference};

double median_seconds(int repeats, const Stream& stream, const std::function<void()>& work) {
  std::vector<double> times;
  for (int i = stream.device().is_cuda() ? 1 - Replay::warmup_calls : 0; i <= repeats; ++i) {
    Stopwatch stopwatch;
    work();
    stream.synchronize();
    if (i > 0) times.push_back(stopwatch.lap());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// What one more call gives a GPU to do. A training step is two graphs: the gradients, and the update.
struct Count {
  LaunchTally total;
  KernelTallies kernels;
  bool captured;
};

Count count_call(const Stream& stream, int graphs, const std::function<void()>& work) {
  const LaunchTally total = stream.tally();
  const KernelTallies before = stream.tally_by_kernel();
  const int64_t replays = graph_log(stream).launches;
  work();
  stream.synchronize();
  Count count{stream.tally() - total, stream.tally_by_kernel(), graph_log(stream).launches == replays + graphs};
  for (const auto& [name, earlier] : before) count.kernels[name] = count.kernels[name] - earlier;
  return count;
}

FloatJson describe_trials(const Tuning& tuning) {
  FloatJson works = FloatJson::array();
  for (const TunedWork& tuned : tuning.log()) {
    FloatJson times;
    for (const Trial& trial : tuned.trials) times[trial.form] = 1e6 * trial.seconds;
    works.push_back({{"work", tuned.work}, {"choice", tuned.choice}, {"microseconds", times}});
  }
  return works;
}

double gflop_of(const std::function<void()>& work) {
  const Profiler profiler;
  work();
  double products = 0;
  for (const Profiler::Entry& entry : profiler.entries()) products += static_cast<double>(entry.products);
  return 2e-9 * products;
}

void export_case(const Path& path, const Case& what, const Model& model, const NamedTensors& batch) {
  TensorFile file{model.parameters().state()};
  const NoGrad unrecorded;
  for (const auto& [name, tensor] : batch) file.tensors["in." + name] = in_file_order(tensor).copy_to(Device::cpu());
  file.tensors["out"] = in_file_order(what.result(model, batch)).copy_to(Device::cpu());
  write_safetensors(path, file);
}

int bench(const Arguments& arguments) try {
  if (arguments.get("list", false)) {
    for (const ModelInfo& model : models()) std::cout << model.name << "\n";
    return 0;
  }
  const ModelInfo& info = find_model(arguments.get<std::string>("model", "ifrnet"));
  const bool training = arguments.get("train", false);
  const Recipe recipe = recipes_of(info)[0];
  const Size size = arguments.get("size", training ? recipe.crop : Size{1280, 720});
  const int samples = arguments.get("batch-size", !training               ? 1
                                                  : recipe.per_device > 0 ? recipe.per_device
                                                                          : recipe.batch_size);
  const int repeats = arguments.get("repeats", 3);
  if (samples < 1 || repeats < 1) fail<UsageError>("--batch-size and --repeats must be 1 or more.");
  if (arguments.has("optimizer") && !training) fail<UsageError>("--optimizer is for a training step. Add --train.");
  const DeviceChoice chosen = choose_device(arguments, training ? Precision::tf32 : Precision::fp16);
  for (const char* flag : {"peak", "balance"}) {
    if (arguments.get(flag, false) && chosen.device.is_cuda())
      fail<UsageError>("--", flag, " measures the CPU. Leave it out, or give --device cpu.");
  }
  bind_thread(chosen.device);
  const Stream stream = Stream::create(chosen.device, chosen.options);
  Tuning& tuning = tuning_of(stream);
  tuning.fuses = tuning.fuses && !arguments.get("no-fusion", false);
  const bool sweeps = arguments.get("trials", false) && chosen.device.is_cuda();
  if (sweeps) tuning.start_afresh();
  const Case what{info, apply_model_flags(arguments), samples, size, training};
  const std::unique_ptr<Model> model = what.make_model(stream);
  const NamedTensors batch = what.make_batch(stream);

  const bool graphs = !arguments.get("no-graphs", false);
  const OptimizerOptions options{.kind = parse_optimizer(arguments.get<std::string>("optimizer", "adamw")),
                                 .scale_loss = stream.precision() == Precision::fp16,
                                 .graphs = graphs};
  const auto optimizer = training ? std::make_optional<Optimizer>(model->parameters(), options) : std::nullopt;
  Replay replay(stream, graphs && info.replayable);
  const auto work = [&] {
    const auto unrecorded = training ? nullptr : std::make_unique<NoGrad>();
    replay.run(0, {}, [&](const Replay::Tensors&) {
      if (!training) return Replay::Tensors{info.infer(*model, batch)};
      optimizer->zero_grad();
      const Tensor loss = model->loss(batch).total;
      backward(loss, optimizer->loss_gradient(loss));
      return Replay::Tensors();
    });
    if (training) optimizer->step(1e-4);
  };
  const double seconds = median_seconds(repeats, stream, work);
  if (const std::string failure = tuning.failure(); !failure.empty()) fail(failure);
  const auto count = chosen.device.is_cuda() ? std::optional(count_call(stream, training ? 2 : 1, work)) : std::nullopt;
  if (const std::string failure = graph_log(stream).failure; !failure.empty()) std::cerr << failure << "\n";
  if (arguments.get("profile", arguments.has("trace"))) {
    const Profiler profiler;
    work();
    const OutputSpec trace{arguments.get<std::string>("trace", "trace.json"), arguments.has("trace")};
    require_writable(trace);
    write_file(trace.path, {chrome_trace(profiler.entries())});
    mark_as_written(trace.path);
    std::cout << profile_tables(profiler.entries()) << "\n";
    if (count) std::cout << kernel_table(count->kernels) << "\n";
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  FloatJson line{{"model", info.name},
                 {"work", training ? "train" : "infer"},
                 {"size", text(size)},
                 {"batch", samples},
                 {"device", text(chosen.device)},
                 {"precision", text(stream.precision())},
                 {"seconds", seconds},
                 {"resident_mb", usage.ru_maxrss * 1024 / 1000000},
                 {"pool_mb", stream.pool().usage().peak_reserved / 1000000}};
  if (count) {
    line["fused"] = tuning.fuses;
    line["tuned"] = tuning.log().size();
    line["launches"] = count->total.launches;
    line["megabytes"] = 1e-6 * static_cast<double>(count->total.bytes);
    line["captured"] = count->captured;
  }
  if (sweeps) line["trials"] = describe_trials(tuning);
  if (arguments.get("peak", false)) line.update({{"gflop", gflop_of(work)}, {"peak_gflops", peak_gflops(stream)}});
  if (arguments.get("balance", false)) line["possible_speedup"] = possible_speedup(stream, work);
  if (arguments.get("error", false)) {
    const double error = what.error_on(stream, chosen.options.threads);
    if (!(error <= error_limit(stream.precision()))) {
      fail("the result differs from that of fp32 on the CPU by ", error, ", where rounding to ", stream.precision(),
           " explains ", error_limit(stream.precision()), " at most. Run doctor, and please report this.");
    }
    line["error"] = error;
  }
  if (arguments.has("export")) export_case(arguments.get("export", std::string()), what, *model, batch);
  std::cout << line.dump() << "\n";
  return 0;
} catch (const OutOfMemory& error) {
  fail(error.what(), " Give a smaller --size or --batch-size.");
}

}  // namespace

int start_bench(int argc, char** argv) { return run_command(argc, argv, command, bench); }

}  // namespace kinet::apps
