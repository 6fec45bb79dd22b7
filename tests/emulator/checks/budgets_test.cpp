#include <kinet/autograd/execution/replay.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/recipes/recipes.h>
#include <kinet/train/run/placement.h>

namespace kinet::testing {
namespace {

/// For one call, or one step of the default recipe, in 16 bits. docs/contributing/kernels.md lists them. The bytes are
/// those that each launcher declares. These two limits catch an accidental launch, and say nothing of speed.
struct Budget {
  const char* model;
  Size size;  ///< Empty for a step.
  int64_t launches;
  int64_t megabytes;
  const char* thin_launch = "";  ///< One that is known to leave part of a card idle.
};

void PrintTo(const Budget& budget, std::ostream* out) {
  std::string name = budget.model;
  std::erase(name, '-');
  *out << name << (budget.size == Size() ? "_step" : "");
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
  const bool training = budget.size == Size();
  const ModelInfo& info = find_model(budget.model);
  const Recipe recipe = recipes_of(info)[0];
  const Stream stream = Stream::create(tested().device(), {.precision = precision});
  const std::unique_ptr<Model> model = info.make(stream, 1);
  const NamedTensors batch =
      info.example_batch(training ? recipe.per_device : 1, training ? recipe.crop : budget.size, stream);
  const Optimizer optimizer(model->parameters(), {.scale_loss = precision == Precision::fp16});
  Replay replay(stream);
  emulator::Statistics earlier;
  LaunchTally before;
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
    if (call == 0) emulator::configure(emulator::settings());  // It also packs the weights, one by one.
  }
  EXPECT_EQ(graph_log(stream).launches, training ? 4 : 2);
  const emulator::Statistics counts = emulator::statistics();
  for (const std::string& launch : counts.thin_launches) EXPECT_EQ(launch, budget.thin_launch);
  EXPECT_EQ(counts.host_waits, earlier.host_waits);
  EXPECT_EQ(counts.pageable_copies, earlier.pageable_copies);
  if (precision == Precision::tf32) return;
  EXPECT_LE(stream.tally().launches - before.launches, budget.launches);
  EXPECT_LE(stream.tally().bytes - before.bytes, budget.megabytes * 1000000);
  for (const auto& [name, tally] : stream.tally_by_kernel())  // Without tuning, the convolutions are our own.
    EXPECT_FALSE(name.starts_with(training ? "cuDNN" : "cu") || name.starts_with("direct")) << name;
}

TEST_P(Budgets, Hold) {
  expect_within(GetParam(), 89, Precision::fp16);
  expect_within(GetParam(), 90, Precision::bf16);
  expect_within(GetParam(), 120, Precision::fp16);
  if (GetParam().size == Size()) expect_within(GetParam(), 90, Precision::tf32);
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

// The trainer holds a batch four times: twice packed, once unpacked, and once as the input of its graph.
TEST(MemoryBudgets, EveryRecipeFitsACardOf24Gigabytes) {
  constexpr uint64_t card = 24'000'000'000, context = 1'500'000'000;
  const emulator::Reconfigured machine([](emulator::Settings& settings) {
    settings.dry_run = true;
    settings.memory_bytes = card;
  });
  std::map<std::string, int> default_passes;
  for (const ModelInfo& info : models()) {
    for (const Recipe& recipe : recipes_of(info)) {
      for (const Precision precision : {Precision::tf32, Precision::bf16}) {
        const Stream stream = Stream::create(tested().device(), {.precision = precision});
        const std::unique_ptr<Model> model = info.make(stream, 1);
        const Optimizer optimizer(model->parameters(), {});
        const int passes = passes_that_fit(info, stream, recipe.per_device, recipe.crop);
        default_passes.emplace(info.name, passes);
        const NamedTensors piece = info.example_batch(ceil_div(recipe.per_device, passes), recipe.crop, stream);
        uint64_t piece_bytes = 0;
        for (const auto& [name, tensor] : piece) piece_bytes += tensor.numel() * sizeof(float);
        backward(model->loss(piece).total);
        EXPECT_LT(stream.pool().usage().peak_reserved + (4 * passes - 1) * piece_bytes, card - context)
            << info.name << " " << recipe.name << " in " << precision;
      }
    }
  }
  EXPECT_EQ(default_passes.at("neuflow2"), 2);
  EXPECT_EQ(default_passes.at("ifrnet"), 1);
}

INSTANTIATE_TEST_SUITE_P(
    Models, Budgets,
    ::testing::Values(Budget{"ifrnet", {1280, 720}, 55, 1420}, Budget{"ifrnet-s", {1280, 720}, 55, 1150},
                      Budget{"rpknet", {1024, 436}, 700, 2500}, Budget{"neuflow", {1024, 436}, 120, 370},
                      Budget{"neuflow2", {1024, 436}, 185, 650}, Budget{"dla", {1280, 384}, 105, 850},
                      Budget{"ifrnet", {}, 300, 2720}, Budget{"ifrnet-s", {}, 300, 2100},
                      Budget{"rpknet", {}, 4800, 42000}, Budget{"neuflow", {}, 650, 82000},
                      Budget{"neuflow2", {}, 1150, 108000},
                      // The 27 offsets of its smallest map make no more tiles.
                      Budget{"dla", {}, 1320, 52000, "convolution: 4595820 bytes in 72 blocks with 288 warps"}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kinet::testing
