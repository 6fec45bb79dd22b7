// A tile product as the convolution makes it, with one step at a time done wrong.
#include <kinet/autograd/ops.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/emulator/sanitizers.h>
#include <kinet/tests/support/support.h>

#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>

namespace kinet::testing {
namespace {

enum class Slip : uint8_t { none, no_barrier, no_wait, swapped_fragment, no_swizzle, strided_reads };

// x is [32, 32]. Each of two warps copies one half of it, and multiplies the other half by the transpose of its own.
__global__ void multiply_halves(const uint16_t* x, float* out, Slip slip) {
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  const auto own = static_cast<int>(threadIdx.x / warp_size * 16);
  const auto place = [&](int row, int vec8) {
    return dynamic_shared<uint4>() + (slip == Slip::no_swizzle ? 4 * row + vec8 : kernels::swizzled<4>(row, vec8));
  };
  for (int i = 0; i < 2; ++i) {
    const int vec8 = slip == Slip::strided_reads ? 2 * lane + i : lane + 32 * i;
    kernels::copy_async(place(own + vec8 / 4, vec8 % 4), x + 32 * own + 8 * vec8, 8);
  }
  kernels::commit_copies();
  if (slip != Slip::no_wait) kernels::wait_for_copies<0>();
  // A warp-wide instruction comes first, so that warps in lockstep would hide the missing barrier.
  __shfl_xor_sync(0xFFFFFFFFU, 0, 1);
  if (slip != Slip::no_barrier) __syncthreads();
  uint32_t a[1][4];
  uint32_t b[1][4];
  kernels::load_matrices<false>(a, [&](int /*i*/) { return place(16 - own + lane % 16, lane / 16); });
  kernels::load_matrices<false>(b, [&](int /*i*/) { return place(own + lane / 16 * 8 + lane % 8, lane / 8 % 2); });
  if (slip == Slip::swapped_fragment) std::swap(a[0][1], a[0][2]);
  float sums[1][2][4] = {};
  kernels::multiply_tiles<DType::float16>(sums, a, b);
  for (int i = 0; i < 8; ++i)
    out[(own + lane / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + lane % 4 * 2 + i % 2] = sums[0][i / 4][i % 4];
}

class PlantedTileBugs : public ::testing::Test {
 protected:
  bool is_right(Slip slip) const {
    launch(tested().cuda(), "planted", multiply_halves, {.threads = {64}, .shared_bytes = 2048},
           static_cast<const uint16_t*>(x.read_bytes()), static_cast<float*>(out.write_bytes()), slip);
    const auto half = [&](int64_t i) {
      return cast(x, DType::float32).slice(0, 16 * i, 16 * i + 16).channels(0, 16).copy_to(Device::cpu());
    };
    const Tensor expected =
        concat({matmul(half(1), half(0).permute({1, 0})), matmul(half(0), half(1).permute({1, 0}))}, 0);
    return relative_error(out, expected) < 1e-6;
  }

  const Tensor x = cast(random_tensor({32, 32}, 1), DType::float16);
  const Tensor out = zeros({32, 16}, tested());
};

TEST_F(PlantedTileBugs, GiveWrongResults) {
  EXPECT_TRUE(is_right(Slip::none));
  EXPECT_FALSE(is_right(Slip::no_wait));
  EXPECT_FALSE(is_right(Slip::swapped_fragment));
  if (emulator::under_tsan) {
    EXPECT_DEATH(is_right(Slip::no_barrier), "data race");
  } else {
    EXPECT_FALSE(is_right(Slip::no_barrier));
  }
}

TEST_F(PlantedTileBugs, OrAreCountedAsSlow) {
  if (emulator::under_tsan) GTEST_SKIP() << "the threads share the counters";
  for (const Slip slip : {Slip::none, Slip::no_swizzle, Slip::strided_reads}) {
    const emulator::Reconfigured counting([](emulator::Settings& settings) { settings.count_accesses = true; });
    EXPECT_TRUE(is_right(slip));
    const emulator::Statistics counts = emulator::statistics();
    EXPECT_EQ(counts.shared.wasted > 0, slip == Slip::no_swizzle);
    EXPECT_EQ(counts.global.wasted, slip == Slip::strided_reads ? 64 : 0);
  }
}

}  // namespace
}  // namespace kinet::testing
