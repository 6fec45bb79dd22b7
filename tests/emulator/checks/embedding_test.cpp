#include <cuda_runtime_api.h>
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
