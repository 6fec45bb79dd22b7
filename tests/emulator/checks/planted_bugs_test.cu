// Each test runs a right version and a wrong one, and sees that only the wrong one is caught.
#include <kinet/autograd/ops.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/emulator/sanitizers.h>
#include <kinet/tests/support/support.h>
#include <kinet/core/cuda/launch.cuh>

namespace kinet::testing {
namespace {

__global__ void write_ones(float* out, int count) {
  for (const int64_t i : grid_stride_x(count)) out[i] = 1;
}

// Each thread takes the value that the one before it has stored.
__global__ void shift(float* out, bool with_barrier) {
  auto* tile = dynamic_shared<float>();
  tile[threadIdx.x] = 1;
  if (with_barrier) __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x > 0 ? threadIdx.x - 1 : 0];
}

__global__ void reverse_four(float* out) {
  KINET_SHARED(float, values, 4);
  values[threadIdx.x] = static_cast<float>(threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = values[3 - threadIdx.x];
}

__global__ void multiply_then_add(float* out, float a, float b, float c) { *out = a * b + c; }

__global__ void scatter(float* out, bool with_atomics) {
  if (with_atomics) {
    atomicAdd(out, 1.0F);
  } else {
    *out += 1;
  }
}

__global__ void load_vector(const float* in, float* out) {
  const float4 values = *reinterpret_cast<const float4*>(in);
  *out = values.x + values.w;
}

__global__ void split_barrier() {
  if (threadIdx.x < 32) __syncthreads();
  if (threadIdx.x >= 32) __syncthreads();
}

float* data(const Tensor& tensor) { return static_cast<float*>(tensor.write_bytes()); }

class PlantedBugs : public ::testing::Test {
 protected:
  template <class Kernel, class... Arguments>
  void run(Kernel kernel, const Grid& grid, const Arguments&... arguments) {
    launch(stream.cuda(), "planted", kernel, grid, arguments...);
    stream.synchronize();
  }

  const emulator::Reconfigured machine{[](emulator::Settings& settings) { settings.gpus = 2; }};
  const ScopedVariable exact_allocations{"KINET_POOL", "0"};
  const Stream stream = Stream::create(Device::cuda(1));
  const Tensor out = zeros({block_size}, stream);
};

TEST_F(PlantedBugs, AWriteOutOfBounds) {
  const auto write = [&](int count) { run(write_ones, Grid::over(count), data(out), count); };
  write(block_size);
  if (emulator::under_asan) {
    EXPECT_DEATH(write(block_size + 1), "AddressSanitizer.*write_ones");
  } else {
    EXPECT_TRUE(fails_with([&] { write(block_size + 1); }, {"illegal memory access", "kernel planted"}));
  }
}

TEST_F(PlantedBugs, AMissingBarrier) {
  const auto right_in_both_orders = [&](bool with_barrier) {
    bool right = true;
    for (const bool reverse : {false, true}) {
      const emulator::Reconfigured order([&](emulator::Settings& settings) { settings.reverse_order = reverse; });
      run(shift, {.shared_bytes = block_size * sizeof(float)}, data(out), with_barrier);
      right = right && out.to_vector() == std::vector<float>(block_size, 1);
    }
    return right;
  };
  EXPECT_TRUE(right_in_both_orders(true));
  if (emulator::under_tsan) {
    EXPECT_DEATH(right_in_both_orders(false), "data race.*shift");
  } else {
    EXPECT_FALSE(right_in_both_orders(false));
  }
}

TEST_F(PlantedBugs, AnExcessOfSharedMemory) {
  const auto run_with = [&](size_t dynamic) {
    run(reverse_four, {.threads = {4}, .shared_bytes = dynamic}, data(out));
  };
  run_with(49152 - 16);
  EXPECT_EQ(out.to_vector()[0], 3);
  EXPECT_TRUE(fails_with([&] { run_with(49152 + 16); }, {"planted", "shared memory"}));
  EXPECT_TRUE(fails_with([&] { run_with(49152); }, {"static and dynamic shared memory"}));
}

TEST_F(PlantedBugs, CountingOnTheRoundingOfAProduct) {
#if !defined(__FP_FAST_FMAF) || KINET_SANITIZED
  GTEST_SKIP() << "needs an optimised build, and a processor with FMA";
#endif
  run(multiply_then_add, {.threads = {1}}, data(out), 1 + 0x1p-13F, 1 - 0x1p-13F, -1.0F);
  EXPECT_EQ(out.to_vector()[0], -0x1p-26F);
}

TEST_F(PlantedBugs, ABarrierInEachBranch) {
  EXPECT_TRUE(fails_with([&] { run(split_barrier, {}); }, {"different barriers"}));
}

TEST_F(PlantedBugs, AScatterWithoutAtomics) {
  run(scatter, {}, data(out), true);
  EXPECT_EQ(out.to_vector()[0], block_size);
  if (!emulator::under_tsan) GTEST_SKIP() << "make test-tsan catches it";
  EXPECT_DEATH(run(scatter, {}, data(out), false), "data race.*scatter");
}

TEST_F(PlantedBugs, AMisalignedVectorLoad) {
  fill(out, 1);
  run(load_vector, {.threads = {1}}, data(out) + 4, data(out));
  EXPECT_EQ(out.to_vector()[0], 2);
  if (!emulator::under_asan) GTEST_SKIP() << "make test-asan catches it";
  EXPECT_DEATH(run(load_vector, {.threads = {1}}, data(out) + 1, data(out)), "misaligned address");
}

TEST_F(PlantedBugs, AnOversizeGrid) {
  run(write_ones, {.blocks = {1, 3}}, data(out), 1);
  EXPECT_TRUE(fails_with([&] { run(write_ones, {.blocks = {1, 65536}}, data(out), 1); }, {"planted", "1x65536x1"}));
  EXPECT_TRUE(fails_with([&] { run(write_ones, {.threads = {1025}}, data(out), 1); }, {"planted", "1025 threads"}));
}

TEST_F(PlantedBugs, AMissingEventWait) {
  const Stream other = Stream::create(stream.device());
  for (const bool with_wait : {true, false}) {
    fill(out, 0);
    stream.synchronize();
    fill(out, 1);
    if (with_wait) other.wait(stream.record());
    float seen = -1;
    other.copy(&seen, out.read_bytes(), sizeof(seen));
    EXPECT_EQ(seen, with_wait ? 1 : 0);
  }
}

TEST_F(PlantedBugs, AHostReadOfDeviceMemory) {
  if (emulator::under_asan) GTEST_SKIP() << "make test catches it";
  EXPECT_EQ(out.to_vector()[0], 0);
  EXPECT_DEATH(EXPECT_EQ(*data(out), 0), "the host touched the memory of cuda:1");
}

TEST_F(PlantedBugs, AWriteToAnotherDevicesMemory) {
  if (emulator::under_asan) GTEST_SKIP() << "make test catches it";
  const Tensor foreign = zeros({1}, Stream::create(Device::cuda(0)));
  EXPECT_DEATH(run(write_ones, {}, data(foreign), 1), "work on cuda:1 touched the memory of cuda:0");
}

TEST_F(PlantedBugs, AReadOfFreshMemory) { EXPECT_FALSE(all_finite(Tensor::empty({3}, stream))); }

TEST_F(PlantedBugs, ALaunchOnAnotherDevicesStream) {
  const OnDevice wrong(Device::cuda(0));
  EXPECT_EQ(try_launch(stream.cuda().handle(), write_ones, {}, data(out), 1), cudaErrorInvalidResourceHandle);
  EXPECT_EQ(out.to_vector()[0], 0);
  run(write_ones, {}, data(out), 1);  // `launch` goes to the stream's device, and comes back.
  EXPECT_EQ(out.to_vector()[0], 1);
  int current = -1;
  check(cudaGetDevice(&current), "cudaGetDevice");
  EXPECT_EQ(current, 0);
}

TEST_F(PlantedBugs, AnAllocationDuringCapture) {
  cudaStream_t handle = stream.cuda().handle();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(handle, cudaStreamCaptureModeGlobal), "begin");
  int count = 2;
  launch(stream.cuda(), "planted", write_ones, {}, data(out), count++);
  check(cudaStreamEndCapture(handle, &graph), "end");
  EXPECT_EQ(sum(out).item(), 0);
  check(cudaGraphInstantiate(&replay, graph, 0), "instantiate");
  check(cudaGraphLaunch(replay, handle), "launch");
  EXPECT_EQ(sum(out).item(), 2);  // The argument was frozen.
  check(cudaGraphExecDestroy(replay), "destroy");
  check(cudaGraphDestroy(graph), "destroy");

  check(cudaStreamBeginCapture(handle, cudaStreamCaptureModeGlobal), "begin");
  EXPECT_TRUE(fails_with([&] { Tensor::empty({5}, stream); }, {"cudaMalloc", "capturing"}));
  EXPECT_EQ(cudaStreamEndCapture(handle, &graph), cudaErrorStreamCaptureInvalidated);
}

}  // namespace
}  // namespace kinet::testing
