#include <cuda_runtime_api.h>
#include <kinet/autograd/replay.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/models/weights.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

class GpuEmbedding : public ::testing::Test {
 protected:
  static constexpr Size size{19, 13};
  const Scene scene{size, Random(1), 2};
  const Image first = scene.draw(0);
  const Image last = scene.draw(1);
  const Device device = tested().device();
  const Weights weights{&find_model("ifrnet-s"), find_model("ifrnet-s").make({}, 1)->parameters().state()};
  const Interpolator model{weights, {.device = device}};
};

// The emulator runs a stream as late as it can, so each missing wait would change the picture.
TEST_F(GpuEmbedding, DeviceMemoryIsUsedInTheOrderOfTheCallersStream) {
  const Image expected = model.interpolate(first, last);
  const Stream callers = Stream::create(device);
  const auto bytes = static_cast<int64_t>(first.byte_count());
  const Tensor buffers = Tensor::empty({3, bytes}, callers, DType::uint8);
  const auto view = [&](int i) {
    return MutableImageView{
        .data = buffers.select(0, i).write_bytes(), .size = size, .device = device, .stream = cuda_handle(callers)};
  };
  model.prepare(size);
  const int64_t allocations = emulator::statistics().allocations;
  callers.copy(view(0).data, first.data(), bytes);
  callers.copy(view(1).data, last.data(), bytes);
  model.interpolate(view(0), view(1), 0.5F, view(2));
  callers.copy(view(0).data, last.data(), bytes);
  Image made(size);
  callers.copy(made.data(), view(2).data, bytes);
  callers.synchronize();
  EXPECT_TRUE(made == expected);
  EXPECT_EQ(emulator::statistics().allocations, allocations);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

using GpuReplay = GpuEmbedding;

template <class Call>
void expect_one_graph(const Call& call) {
  const emulator::Statistics before = emulator::statistics();
  call();
  EXPECT_EQ(emulator::statistics().graph_launches, before.graph_launches + 1);
  EXPECT_EQ(emulator::statistics().allocations, before.allocations);
  EXPECT_LE(emulator::statistics().launches, before.launches + 5);  // For the caller's pixels and the time.
}

TEST_F(GpuReplay, APreparedInterpolationIsOneGraph) {
  const Image expected = model.interpolate(first, last, 0.3F);
  model.prepare(size);
  expect_one_graph([&] { EXPECT_TRUE(model.interpolate(first, last, 0.3F) == expected); });
}

TEST_F(GpuReplay, FlowAndTracksAreThoseOfAnOrdinaryRun) {
  const auto fresh = [](const char* name) {
    return Weights{&find_model(name), find_model(name).make({}, 1)->parameters().state()};
  };
  FlowEstimator flow(fresh("neuflow"), {.device = device});
  const FlowField expected = flow.estimate(first, last);
  flow.prepare(size);
  expect_one_graph([&] { EXPECT_EQ(flow.estimate(first, last).vectors, expected.vectors); });
  flow.next(first);
  EXPECT_EQ(flow.next(last).value().vectors, expected.vectors);

  Tracker tracker(fresh("dla"), {.device = device, .settings = {{"input-size", "32x32"}, {"threshold", "0.005"}}});
  const std::vector<Track> tracks = tracker.next(first);
  ASSERT_FALSE(tracks.empty());
  tracker.prepare(size);
  expect_one_graph([&] { EXPECT_EQ(tracker.next(first), tracks); });
}

TEST_F(GpuReplay, WorkThatReadsOnTheHostRunsAsUsualAndFewShapesAreKept) {
  Replay replay(tested());
  for (int call = 1; call <= 5; ++call) {
    const auto value = static_cast<float>(call);
    const auto squared = replay.run(0, {full({1}, value, tested())},
                                    [](const Replay::Tensors& in) { return std::vector{in[0].item() * in[0]}; });
    EXPECT_EQ(squared[0].item(), value * value);
  }
  const emulator::Reconfigured small([](emulator::Settings& settings) { settings.memory_bytes = 200'000'000; });
  for (int call = 0; call < 120; ++call) {
    EXPECT_EQ(sum(replay.run(1, {full({1 + call / 3}, 1, tested())},
                             [](const Replay::Tensors& in) { return std::vector{2 * in[0]}; })[0])
                  .item(),
              2 * (1 + call / 3));
  }
  EXPECT_EQ(emulator::statistics().graph_launches, 40);
}

TEST_F(GpuReplay, TrainingFollowsAnOrdinaryRunAsTheRateAndTheBatchesChange) {
  const TemporaryFolder folder;
  TrainSettings settings{.model = "neuflow",
                         .crop = Size{16, 16},
                         .batch_size = 4,
                         .steps = 7,
                         .lr = 1e-3,
                         .warmup = 7,
                         .gpus = "2",
                         .log_every = 1};
  for (const char* graphs : {"0", "1"}) {
    const ScopedVariable chosen("KINET_GRAPHS", graphs);
    const int64_t before = emulator::statistics().graph_launches;
    settings.out = folder / graphs;
    train(new_job(settings));
    EXPECT_EQ(emulator::statistics().graph_launches - before, *graphs == '1' ? 10 : 0);
  }
  EXPECT_TRUE(read_file(folder / "0/weights.safetensors") == read_file(folder / "1/weights.safetensors"));
}

TEST_F(GpuEmbedding, MemoryOfTheWrongKindIsRefused) {
  const Tensor elsewhere = zeros({1000}, Device::cuda(1));
  for (const ImageView& view : {ImageView{.data = first.data(), .size = size, .device = device},
                                ImageView{.data = elsewhere.read_bytes(), .size = size, .device = device},
                                ImageView{.data = elsewhere.read_bytes(), .size = size}}) {
    EXPECT_TRUE(fails_with([&] { model.interpolate(view, last); }, {"the first frame is not in the memory of"}));
  }
}

TEST_F(GpuEmbedding, LackOfMemoryLeavesTheModelUsable) {
  const Image expected = model.interpolate(first, last);
  {
    const emulator::Reconfigured small([](emulator::Settings& settings) { settings.memory_bytes = 80'000'000; });
    EXPECT_THROW(model.prepare({2000, 2000}), OutOfMemory);
  }
  EXPECT_TRUE(model.interpolate(first, last) == expected);
}

}  // namespace
}  // namespace kinet::testing
