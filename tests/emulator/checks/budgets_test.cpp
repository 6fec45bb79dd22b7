#include <kinet/autograd/execution/replay.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

/// For one call or step in 16 bits. docs/contributing/kernels.md lists them.
/// The bytes are those that each launcher declares. These limits catch an accidental launch, and say nothing of speed.
struct Budget {
  const char* model;
  int trained_samples;  ///< 0 for inference.
  Size size;
  int64_t launches;
  int64_t megabytes;
};

void PrintTo(const Budget& budget, std::ostream* out) {
  *out << budget.model << (budget.trained_samples > 0 ? "_step" : "");
}

class Budgets : public ::testing::TestWithParam<Budget> {
 protected:
  /// Expects the budget to hold on a GPU of that architecture.
  static void expect_within(const Budget& budget, int architecture, Precision precision);
};

void Budgets::expect_within(const Budget& budget, int architecture, Precision precision) {
  SCOPED_TRACE(text("sm_", architecture, " in ", precision));
  const emulator::Reconfigured machine([&](emulator::Settings& settings) {
    settings.architecture = architecture;
    settings.dry_run = true;
  });
  const bool training = budget.trained_samples > 0;
  const ModelInfo& info = find_model(budget.model);
  const Stream stream = Stream::create(tested().device(), {.precision = precision});
  const std::unique_ptr<Model> model = info.make(stream, 1);
  const NamedTensors batch = info.example_batch(std::max(budget.trained_samples, 1), budget.size, stream);
  const Optimizer optimizer(model->parameters(), {.scale_loss = precision == Precision::fp16});
  Replay replay(stream);
  emulator::Statistics earlier;
  LaunchTally before;
  KernelTallies first_call;  // It also runs the twins of the fused kernels, which have no budget.
  for (int call = 0; call <= Replay::warmup_calls; ++call) {
    before = stream.tally();
    earlier = emulator::statistics();
    const auto unrecorded = training ? nullptr : std::make_unique<NoGrad>();
    replay.run(0, {}, [&](const Replay::Tensors&) {
      if (!training) return Replay::Tensors{info.infer(*model, batch)};
      optimizer.zero_grad();
      const Tensor loss = model->loss(batch).total;
      backward(loss, optimizer.loss_gradient(loss));
      return Replay::Tensors();
    });
    if (training) optimizer.step(1e-4);
    if (call > 0) continue;
    first_call = stream.tally_by_kernel();
    emulator::configure(emulator::settings());
  }
  EXPECT_EQ(graph_log(stream).launches, training ? 4 : 2);
  EXPECT_LE(stream.tally().launches - before.launches, budget.launches);
  EXPECT_LE(stream.tally().bytes - before.bytes, budget.megabytes * 1000000);
  const emulator::Statistics counts = emulator::statistics();
  EXPECT_EQ(counts.thin_launches, std::set<std::string>());
  EXPECT_EQ(counts.host_waits, earlier.host_waits);
  EXPECT_EQ(counts.pageable_copies, earlier.pageable_copies);
  // Our own kernels make every dense product on tensor cores.
  for (const auto& [name, tally] : stream.tally_by_kernel())
    EXPECT_FALSE(name.starts_with("cu") && tally.launches > first_call[name].launches) << name;
}

TEST_P(Budgets, HoldInBothTypes) {
  expect_within(GetParam(), 80, Precision::fp16);
  expect_within(GetParam(), 90, Precision::bf16);
  expect_within(GetParam(), 120, Precision::fp16);
}

TEST(OptimizerBudgets, AStepOfIfrnetIsTwoGraphsAndTheLearningRate) {
  const emulator::Reconfigured machine([](emulator::Settings& settings) { settings.dry_run = true; });
  const ModelInfo& info = find_model("ifrnet");
  for (const char* name : {"adamw", "adam", "sgd", "muon"}) {
    const Stream stream = Stream::create(tested().device(), {.precision = Precision::tf32});
    const std::unique_ptr<Model> model = info.make(stream, 1);
    const NamedTensors batch = info.example_batch(6, {224, 224}, stream);
    const Optimizer optimizer(model->parameters(), {.kind = parse_optimizer(name)});
    Replay replay(stream);
    const auto step = [&](double rate) {
      replay.run(0, {}, [&](const Replay::Tensors&) {
        optimizer.zero_grad();
        backward(model->loss(batch).total);
        return Replay::Tensors();
      });
      optimizer.step(rate);
    };
    for (int call = 0; call < Replay::warmup_calls; ++call) step(1e-4);
    const int64_t before = stream.tally().launches;
    const emulator::Statistics earlier = emulator::statistics();
    step(2e-4);
    EXPECT_LT(stream.tally().launches - before, 600) << name;
    EXPECT_EQ(emulator::statistics().graph_launches, earlier.graph_launches + 2) << name;
    EXPECT_EQ(emulator::statistics().launches, earlier.launches + 1) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Models, Budgets,
    ::testing::Values(Budget{"ifrnet", 0, {1280, 720}, 55, 1420}, Budget{"rpknet", 0, {1024, 436}, 700, 2500},
                      Budget{"neuflow", 0, {1024, 436}, 120, 370}, Budget{"neuflow2", 0, {1024, 436}, 185, 650},
                      Budget{"dla", 0, {1280, 384}, 100, 800}, Budget{"ifrnet", 6, {224, 224}, 300, 2720},
                      Budget{"rpknet", 1, {480, 352}, 7700, 6500}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kinet::testing
