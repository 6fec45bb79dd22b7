// What only the emulator can see of the task classes and of replay.
#include <cuda_runtime_api.h>
#include <kinet/autograd/execution/replay.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/inference/on_gpu.h>

#include <thread>

namespace kinet::testing {
namespace {

using EmulatedEmbedding = OnGpu;
using EmulatedReplay = OnGpu;

TEST_F(EmulatedEmbedding, NoOtherGpuIsOpenedOrMadeCurrent) {
  const Weights weights = fresh("ifrnet-s");
  const emulator::Reconfigured anew([](emulator::Settings&) {});
  std::thread([&] {
    Interpolator(weights, {.device = Device::cuda(1)}).interpolate(first, last);
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, 0);
  }).join();
  EXPECT_EQ(emulator::statistics().opened, std::set{1});
}

TEST_F(EmulatedEmbedding, AnApplicationsOwnContextIsSteppedOutOfAndPutBack) {
  const Interpolator model(fresh("ifrnet-s"), {.device = device});
  const Image expected = model.interpolate(first, last);
  const emulator::OwnContext decoders(device.index());
  EXPECT_TRUE(model.interpolate(first, last) == expected);
  EXPECT_TRUE(Interpolator(fresh("ifrnet-s"), {.device = device}).interpolate(first, last) == expected);
  EXPECT_TRUE(emulator::OwnContext::is_current());
}

TEST_F(EmulatedEmbedding, TrainingOpensOnlyItsOwnGpus) {
  const TemporaryFolder folder;
  const emulator::Reconfigured anew([](emulator::Settings&) {});
  train(new_job({.model = "ifrnet-s",
                 .out = folder / "run",
                 .crop = Size{16, 16},
                 .batch_size = 2,
                 .steps = 1,
                 .optimizer = "adamw",
                 .gpus = "2,3"}));
  EXPECT_EQ(emulator::statistics().opened, (std::set{2, 3}));
}

TEST_F(EmulatedEmbedding, LackOfMemoryLeavesTheModelUsable) {
  const Interpolator model(fresh("ifrnet-s"), {.device = device});
  const Image expected = model.interpolate(first, last);
  {
    const emulator::Reconfigured small([](emulator::Settings& settings) { settings.memory_bytes = 80'000'000; });
    EXPECT_THROW(model.prepare({2000, 2000}), OutOfMemory);
  }
  EXPECT_TRUE(model.interpolate(first, last) == expected);
}

template <class Call>
void expect_one_wait(int64_t graphs, const Call& call) {
  const emulator::Statistics before = emulator::statistics();
  call();
  const emulator::Statistics after = emulator::statistics();
  EXPECT_EQ(after.host_waits, before.host_waits + 1);
  EXPECT_EQ(after.pageable_copies, before.pageable_copies);
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_EQ(after.graph_launches, before.graph_launches + graphs);
  EXPECT_LE(after.launches, before.launches + 5);  // For the caller's pixels and the time.
}

// A dry run will do, and lets the frames be large.
TEST_F(EmulatedReplay, APreparedCallHasOneWaitAndNoPageableCopy) {
  const emulator::Reconfigured dry([](emulator::Settings& settings) { settings.dry_run = true; });
  const Image frame({640, 360});
  Image other = frame;
  other.set_level(0, 1);
  const Interpolator interpolator(fresh("ifrnet-s"), {.device = device});
  interpolator.prepare(frame.size());
  expect_one_wait(1, [&] { interpolator.interpolate(frame, other); });
  expect_one_wait(1, [&] { interpolator.interpolate(other, frame); });

  FlowEstimator flow(fresh("rpknet", {{"iters", "3"}}), {.device = device, .warm_start = true});
  flow.prepare(frame.size());
  for (int pair = 0; pair < 2; ++pair) expect_one_wait(1, [&] { flow.estimate(frame, other); });
  flow.next(frame);
  flow.next(other);
  expect_one_wait(2, [&] { flow.next(frame); });

  Tracker tracker(fresh("dla"), {.device = device, .settings = {{"input-size", "64x32"}, {"threshold", "0.9"}}});
  tracker.prepare(frame.size());
  for (int i = 0; i < 2; ++i) expect_one_wait(1, [&] { tracker.next(frame); });
}

TEST_F(EmulatedReplay, NoKernelOfAWholeCallLeavesMostOfTheCardIdle) {
  const emulator::Reconfigured dry([](emulator::Settings& settings) { settings.dry_run = true; });
  for (const Size frames : {Size{1280, 720}, Size{1920, 1080}, Size{3840, 2160}}) {
    const Image frame(frames);
    Image other = frame;
    other.set_level(0, 1);
    Interpolator(fresh("ifrnet-s"),
                 {.device = device, .precision = Precision::fp16, .choose_scale = true, .keep_still = true})
        .interpolate(frame, other);
    FlowEstimator(fresh("neuflow", {{"refine", "on"}}), {.device = device, .precision = Precision::fp16})
        .estimate(frame, other);
    Tracker(fresh("dla"), {.device = device, .precision = Precision::fp16, .settings = {{"threshold", "0.9"}}})
        .next(frame);
  }
  // The networks' own convolutions are held to the rule at their benchmark sizes.
  for (const std::string& launch : emulator::statistics().thin_launches)
    EXPECT_TRUE(launch.starts_with("convolution")) << launch;
}

TEST_F(EmulatedReplay, FewShapesAreKept) {
  const emulator::Reconfigured small([](emulator::Settings& settings) { settings.memory_bytes = 40'000'000; });
  const Stream stream = Stream::create(device);
  Replay replay(stream);
  for (int call = 0; call < 120; ++call) {
    const Tensor x = full({100'000 + call / 3}, 1, stream);
    const auto copied = replay.run(1, {x}, [](const Replay::Tensors& in) { return std::vector{clone(in[0])}; });
    EXPECT_EQ(copied[0].slice(0, x.size(0) - 1, x.size(0)).item(), 1);
  }
  EXPECT_EQ(emulator::statistics().graph_launches, 40);
  EXPECT_LT(stream.pool().usage().in_use, 8'000'000);
}

TEST_F(EmulatedReplay, ACaptureThatAnotherThreadSpoilsIsTriedAgain) {
  const Stream stream = Stream::create(device);
  Replay replay(stream);
  for (int call = 1; call <= 4; ++call) {
    const auto made = replay.run(0, {full({1}, static_cast<float>(call), stream)}, [&](const Replay::Tensors& in) {
      if (call == 3 && replay.capturing()) {
        std::thread([&] {
          bind_thread(device);
          EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
        }).join();
      }
      return std::vector{2 * in[0]};
    });
    EXPECT_EQ(made[0].item(), 2 * call);
    EXPECT_EQ(graph_log(stream).launches, call == 4 ? 1 : 0);
  }
  EXPECT_EQ(graph_log(stream).failure, "");
}

}  // namespace
}  // namespace kinet::testing
