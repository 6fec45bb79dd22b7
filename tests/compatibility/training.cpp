// Optimisers, schedules, settings, checkpoints and the trainer.
#include "program.h"

namespace compatibility {
namespace {

using namespace kinet;

void use_optimizers() {
  check(parse_optimizer("adamw") == OptimizerKind::adamw && parse_optimizer("adam") == OptimizerKind::adam);
  check(parse_optimizer("sgd") == OptimizerKind::sgd && parse_optimizer("muon") == OptimizerKind::muon);
  Parameters parameters(Stream(), 1);
  const Tensor weight = parameters.add("weight", {4}, {.center = 1});
  const Optimizer optimizer(parameters, OptimizerOptions{.kind = OptimizerKind::sgd,
                                                         .momentum = 0.9,
                                                         .beta2 = 0.999,
                                                         .epsilon = 1e-8,
                                                         .weight_decay = 0,
                                                         .max_norm = 0});
  optimizer.zero_grad();
  backward(sum(weight));
  optimizer.step(0.25);
  const UpdateResult result = Optimizer::read_result(optimizer.result());
  check(all_near(weight, 0.75) && near(result.gradient_norm, 2) && !result.skipped);
  optimizer.load(optimizer.state());

  const FlatParameters& block = optimizer.flat();
  block.note_reached();
  check(block.list().size() == 1 && block.offset(0) == 0 && all_near(block.part(block.weights(), 0), 0.75));
  check(block.losses().numel() == FlatParameters::loss_slots && block.reached().item() != 0);
  check(block.gradient_block().numel() == block.header_size() + block.gradients().numel());
  block.zero_gradients();
  block.note_change();
  check(all_near(block.gradients(), 0) && FlatParameters(Denoiser(Stream(), 1).parameters()).list().size() == 5);
}

void use_schedules() {
  check(parse_schedule("cosine") == ScheduleKind::cosine && parse_schedule("one-cycle") == ScheduleKind::one_cycle);
  check(parse_schedule("step") == ScheduleKind::step && parse_schedule("constant") == ScheduleKind::constant);
  const Schedule schedule{.kind = ScheduleKind::step,
                          .steps = 10,
                          .peak = 1,
                          .final_rate = 0,
                          .warmup = 0,
                          .decay_every = 4,
                          .decay_factor = 0.5};
  check(near(schedule.at(0), 1) && near(schedule.at(9), 0.25));
}

TrainSettings every_setting(const Path& folder) {
  return {.model = "denoiser",
          .recipe = "",
          .weights = "",
          .partial = false,
          .out = folder,
          .seed = 7,
          .model_settings = {},
          .data = {},
          .val = std::nullopt,
          .crop = std::nullopt,
          .batch_size = 4,
          .accumulate = 2,
          .steps = 4,
          .epochs = std::nullopt,
          .skip_bad = false,
          .no_augment = false,
          .optimizer = "adam",
          .momentum = 0.9,
          .weight_decay = 0,
          .clip = 1,
          .schedule = "step",
          .lr = 0.01,
          .final_lr = std::nullopt,
          .warmup = 0,
          .decay_every = 2,
          .decay_factor = 0.5,
          .skip_nonfinite = 0,
          .device = "cpu",
          .gpus = "",
          .replicas = 1,
          .threads = 1,
          .workers = 1,
          .queue_mb = 1,
          .precision = "fp32",
          .timeout = 600,
          .save_every = 2,
          .log_every = 1,
          .preview_every = 0,
          .val_every = 2};
}

void use_settings(const TrainSettings& settings) {
  validate(settings);
  check(throws<UsageError>([] { validate(TrainSettings{.batch_size = 0}); }) && settings != TrainSettings());
  int count = 0;
  for_each_setting(settings, [&](const char* /*flag*/, const auto& /*field*/) { ++count; });
  check(count >= 39);
}

/// A run of one process, as an application's own launcher would describe it.
class Alone : public Cluster {
 public:
  ProcessPlace place() const override { return {.index = 0, .count = 1, .index_on_host = 0, .count_on_host = 1}; }
  void sum(std::span<float> /*values*/, const WaitCallback& /*on_wait*/) override {}
  void sum(std::span<double> /*values*/, const WaitCallback& /*on_wait*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/, const WaitCallback& /*on_wait*/) override {}
  void leave() override {}
  void end_all(int /*status*/) override {}
};

// The library itself has never held this function, so a program can name it but not call it.
static_assert(std::is_same_v<decltype(join_cluster(1.0)), std::shared_ptr<Cluster>>);

void use_placements(const TrainSettings& settings) {
  const Placement placement = place_replicas(settings, Alone().place());
  check(placement.devices == std::vector{Device::cpu()} && placement.threads == 1 && placement.workers == 1);
  check(!placement.description.empty() && launched_processes() >= 1);
  const MissingGpus missing("There is no GPU.", "device", "cpu");
  check(missing.cause() == "There is no GPU." && missing.flags() == "--device cpu");
  check(throws<MissingGpus>([] { place_replicas({.gpus = "63,"}, {}); }));
}

Benchmark own_benchmark() {
  return {.name = "flat",
          .size = 2,
          .metrics = {"error"},
          .score =
              [](const Model& model, int64_t /*index*/, const Benchmark::Working& working) {
                working();
                const Tensor out = dynamic_cast<const Denoiser&>(model)(
                    zeros({1, 4, 4, 1}, model.parameters().stream()), Phase::inference);
                return std::vector<double>{mean(out * out).item(), 1};
              },
          .lower_is_better = true,
          .description = "two flat images",
          .tallies = 2,
          .from_tallies = [](const std::vector<double>& sums) { return std::vector{sums[0] / sums[1]}; }};
}

void train_an_own_model(const TrainSettings& settings) {
  OwnParts own = denoising();
  own.validation = {own_benchmark()};
  check(own.validation[0].width() == 2 && own.validation[0].results({6, 2}, 2) == std::vector{3.0});

  const TrainingJob made = new_job(settings, own);
  check(made.model.name == "denoiser" && made.mix.size() == 12 && made.validate_every == 2 && !made.summary.empty());
  const TrainingJob job{
      .settings = made.settings,
      .model = made.model,
      .mix = made.mix,
      .validation = made.validation,
      .preview = [](const Model&, const NamedTensors& sample) { return to_image(sample.at("noisy")); },
      .optimizer = made.optimizer,
      .schedule = made.schedule,
      .validate_every = made.validate_every,
      .weights = made.weights,
      .optimizer_state = made.optimizer_state,
      .state = made.state,
      .in_place = made.in_place,
      .summary = made.summary};
  TrainProgress last{};
  int notices = 0;
  const TrainHooks hooks{.notice = [&](const std::string& /*line*/) { ++notices; },
                         .progress = [&](const TrainProgress& now) { last = now; },
                         .should_stop = [] { return false; }};
  const TrainResult result = train(job, hooks);
  check(result.finished && result.state.step == 4 && result.state.best_score.has_value() && notices > 0);
  check(last.step == 4 && last.steps == 4 && last.loss > 0 && last.logged);
  check(last.samples_per_second >= 0 && last.data_wait >= 0 && last.seconds_left >= 0);

  const Checkpoint read = read_checkpoint(result.folder);
  const RunState state{.step = read.state.step,
                       .position = read.state.position,
                       .samples_per_epoch = 12,
                       .skipped_samples = 0,
                       .skipped_steps = 0,
                       .best_score = read.state.best_score};
  const Checkpoint again{
      .settings = read.settings, .state = state, .weights = read.weights, .optimizer = read.optimizer};
  write_checkpoint(result.folder / checkpoint_name, again);
  TrainSettings longer = read.settings;
  longer.steps = 6;
  const Placement placement{.devices = {Device::cpu()}, .threads = 1, .workers = 1, .description = "the CPU"};
  check(train(resumed_job(again, longer, own), placement, {}, std::make_shared<Alone>()).state.step == 6);
}

}  // namespace

void use_training(const Path& scratch) {
  const TrainSettings settings = every_setting(scratch / "run");
  use_optimizers();
  use_schedules();
  use_settings(settings);
  use_placements(settings);
  train_an_own_model(settings);
}

}  // namespace compatibility
