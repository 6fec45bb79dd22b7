#include <kinet/autograd/ops.h>
#include <kinet/core/cuda/faults.h>
#include <kinet/core/cuda/runtime.h>
#include <kinet/layers/conv.h>
#include <kinet/tests/emulator/machine.h>
#include <kinet/tests/support/support.h>

#include <thread>

namespace kinet::testing {
namespace {

using emulator::Reconfigured;
using emulator::Settings;

// A layer whose second launch, after cuDNN's, is kinet's own.
struct Layer {
  Stream stream = Stream::create(tested().device());
  Parameters parameters{stream, 1};
  Conv2d conv{Scope(parameters) / "decoder" / "conv1", 3, 4, {.kernel = 3, .padding = 1}};
  Tensor x = full({2, 5, 7, 3}, 1, stream);

  std::vector<float> operator()() const {
    const NoGrad unrecorded;
    return sigmoid(conv(x)).to_vector();
  }
};

TEST(GpuFaults, ACardThatWasNotBuiltForIsNamedAtTheStart) {
  const Reconfigured old([](Settings& settings) { settings.architecture = 70; });
  EXPECT_TRUE(fails_with([] { Stream::create(Device::cuda(0)); }, {"sm_70", "needs sm_75", "cpu"}));
  if (emulator::has_kernels_for(75)) return;
  const Reconfigured other([](Settings& settings) { settings.architecture = 75; });
  EXPECT_TRUE(
      fails_with([] { Stream::create(Device::cuda(0)); }, {"sm_75", KINET_CUDA_ARCHITECTURES, "CUDA_ARCHS=75"}));
}

TEST(GpuFaults, Bfloat16IsRefusedOnACardThatRunsTuringsPtx) {
  const Reconfigured older([](Settings& settings) { settings.compiled_architecture = 75; });
  EXPECT_TRUE(fails_with([] { Stream::create(Device::cuda(0), {.precision = Precision::bf16}); }, {"no bf16"}));
}

TEST(GpuFaults, ARefusedLaunchThrowsAndLeavesTheStreamWorking) {
  const Layer layer;
  const std::vector<float> right = layer();
  const Reconfigured refusing([](Settings& settings) { settings.launches_until_refusal = 2; });
  EXPECT_TRUE(fails_with([&] { layer(); }, {"sigmoid", "cudaErrorLaunchOutOfResources"}));
  EXPECT_EQ(layer(), right);
}

TEST(GpuFaults, ALateOneListsTheLastLaunches) {
  const Layer layer;
  const Reconfigured faulting([](Settings& settings) { settings.launches_until_fault = 1; });
  EXPECT_TRUE(fails_with([&] { layer(); }, {"illegal memory access", "KINET_SYNC=1", "decoder.conv1", "sigmoid"}));
}

TEST(GpuFaults, OneThatAnAllocationOrANewStreamMeetsIsBlamedOnTheLaunches) {
  const Layer layer;
  const Reconfigured faulting([](Settings& settings) { settings.launches_until_fault = 1; });
  EXPECT_THROW(layer(), Error);
  EXPECT_TRUE(fails_with([] { Tensor::empty({40'000'000}, tested()); }, {"cudaMalloc", "KINET_SYNC=1", "sigmoid"}));
  EXPECT_TRUE(fails_with([] { Stream::create(tested().device()); }, {"KINET_SYNC=1", "sigmoid"}));
}

// Another thread stands for a library's own copy of the runtime: its last error is not ours either.
TEST(GpuFaults, OneThatOnlyALibraryHasMetIsFoundToo) {
  const Stream stream = Stream::create(tested().device());
  const Reconfigured faulting([](Settings& settings) { settings.launches_until_fault = 1; });
  zeros({1}, stream);
  std::thread([&] { EXPECT_THROW(stream.synchronize(), Error); }).join();
  const OnDevice on(stream.device());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(fails_with([] { rule_out_fault("a library"); }, {"illegal memory access", "a library", "KINET_SYNC=1"}));
}

TEST(GpuFaults, WithKinetSyncOneNamesOpLayerShapesAndDevice) {
  const ScopedVariable sync("KINET_SYNC", "1");
  const Layer layer;
  const Reconfigured faulting([](Settings& settings) { settings.launches_until_fault = 1; });
  EXPECT_TRUE(fails_with([&] { layer(); }, {"conv2d (decoder.conv1)", "[2, 5, 7, 3]",
                                            text("on ", tested().device(), ", failed: an illegal memory access")}));
}

TEST(GpuFaults, OutOfMemoryStatesWantedAndFreeAfterEmptyingTheCache) {
  const ScopedVariable caching("KINET_POOL", "1");
  const Reconfigured small([](Settings& settings) { settings.memory_bytes = 500'000'000; });
  const Stream stream = Stream::create(Device::cuda(0));
  Tensor::empty({75'000'000}, stream);
  const Tensor larger = Tensor::empty({100'000'000}, stream);
  EXPECT_TRUE(
      fails_with<OutOfMemory>([&] { Tensor::empty({50'000'000}, stream); }, {"wanted 201", "cuda:0", "free of 500"}));
}

TEST(GpuFaults, InputsOnTwoDevicesAreRefused) {
  const Reconfigured two([](Settings& settings) { settings.gpus = 2; });
  EXPECT_TRUE(fails_with([] { zeros({1}, Device::cuda(0)) + zeros({1}, Device::cuda(1)); }, {"cuda:0", "cuda:1"}));
  EXPECT_TRUE(fails_with([] { Stream::create(Device::cuda(2)); }, {"cuda:2", "device = cuda:1"}));
}

}  // namespace
}  // namespace kinet::testing
