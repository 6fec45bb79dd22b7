#include <kinet/autograd/ops/image/frames.h>
#include <kinet/core/tuning.h>
#include <kinet/kernels/conv_tiles.h>
#include <kinet/layers/slk_fused.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>
#include <kinet/tests/train/toy_run.h>

namespace kinet::testing {
namespace {

class FusionBudgets : public ::testing::Test {
 protected:
  Tensor filters(const Shape& shape) const { return require_grad(random_tensor(shape, 1).copy_to(stream)); }
  Tensor image(const Shape& shape) const { return to_activations(filters(shape)); }

  /// No bank conflicts, and at most that share of sectors beyond those that are needed.
  void expect_smooth(const char* name, double most_wasted, const std::function<void()>& work) const {
    stream.synchronize();
    const emulator::Reconfigured counting([](emulator::Settings& settings) { settings.count_accesses = true; });
    work();
    stream.synchronize();
    const emulator::Statistics counts = emulator::statistics();
    EXPECT_EQ(counts.shared.wasted, 0) << name;
    EXPECT_GT(counts.global.needed, 0) << name;
    EXPECT_LE(counts.global.wasted, most_wasted * static_cast<double>(counts.global.needed)) << name;
  }

  const Stream stream = Stream::create(tested().device(), {.precision = Precision::fp16});
};

TEST_F(FusionBudgets, HotKernelsHaveNoBankConflictsAndCoalesce) {
  const Tensor small = image({1, 8, 16, 64});
  const Tensor weight = filters({64, 3, 3, 64});
  const Tensor gradient = image(small.shape()).detach();
  const Tensor recorded = conv2d(small, weight, {}, {1, 1, 1});
  const Tensor flow = filters({1, 8, 16, 27}).detach();
  expect_smooth("gradients", 0.02, [&] { backward(recorded, gradient); });

  const NoGrad unrecorded;
  const Tensor wide = image({1, 24, 32, 64});
  const Tensor filter = filters({192, 3, 3, 64});
  tuning_of(stream).sums_in_half = true;
  for (const kernels::ConvTile& tile : kernels::conv_tiles) {
    tuning_of(stream).preferred =
        kernels::name_of({kernels::ConvForm::tiles, static_cast<int>(&tile - kernels::conv_tiles.data())}, false);
    expect_smooth(tuning_of(stream).preferred.c_str(), 0, [&] { conv2d(wide, filter, {}, {tile.stride, 1, 1}); });
  }
  expect_smooth("attention", 0, [&] { attention(small, small, small); });
  expect_smooth("lookup", 0, [&] { Correlation(small, small, 4)(flow.channels(0, 2)); });
  expect_smooth("deformation", 0, [&] {
    deform_conv2d(small, flow.channels(0, 18), flow.channels(18, 27), weight, {}, {{1, 1, 1}});
  });
  const Tensor both = concat({small, small}, 0);
  const Tensor flows = clone(flow.channels(0, 4));
  // The flow's four channels fill a quarter of a sector.
  expect_smooth("warp and concat", 0.02, [&] { warp_and_concat(small, both, flows); });
  Parameters parameters(stream, 1);
  const SlkStage stage(Scope(parameters), 64, 64, padded(1));
  expect_smooth("stage", 0.02, [&] { stage(small, 64, {}); });
}

TEST_F(FusionBudgets, ABucketIsSummedBetweenTheGraphsOfAStep) {
  ToyRun run;
  ToyRun alone;
  run.replayable = run.wide = alone.wide = true;
  run.settings.steps = alone.settings.steps = 4;
  run.settings.batch_size = alone.settings.batch_size = 2;
  run.settings.precision = "fp32";
  const emulator::Reconfigured counted([](emulator::Settings& /*settings*/) {});
  const int64_t replayed = run.on("cuda", "2").start().replayed_steps;
  EXPECT_EQ(replayed, 2);
  EXPECT_GE(emulator::statistics().graph_launches, 2 * 3 * replayed);
  alone.on("cpu").start();
  expect_follows(run, alone, 2);
}

TEST_F(FusionBudgets, TuringAndTheSwitchKeepTheUnfusedKernels) {
  const auto uses_fused_kernels = [](int architecture, int compiled_for = 0) {
    const emulator::Reconfigured machine([&](emulator::Settings& settings) {
      settings.architecture = architecture;
      settings.compiled_architecture = compiled_for;
      settings.dry_run = true;
    });
    const Stream own = Stream::create(tested().device(), {.precision = Precision::fp16});
    const NoGrad unrecorded;
    for (const ModelInfo& info : models()) info.infer(*info.make(own, 1), info.example_batch(1, {64, 64}, own));
    const KernelTallies kernels = own.tally_by_kernel();
    return kernels.count("stage") + kernels.count("warp_and_concat") + kernels.count("correlation_lookup") +
           kernels.count("deformable_convolution");
  };
  EXPECT_EQ(uses_fused_kernels(80), 4);
  EXPECT_EQ(uses_fused_kernels(75), 0);
  EXPECT_EQ(uses_fused_kernels(90, 75), 0);  // In Turing's PTX, they are empty.
  const ScopedVariable off("KINET_FUSION", "0");
  EXPECT_EQ(uses_fused_kernels(90), 0);
}

}  // namespace
}  // namespace kinet::testing
