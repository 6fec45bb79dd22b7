// The CPU's fused forms and strips, beside the plain ops that they stand for.
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/autograd/ops/image/variational.h>
#include <kinet/tests/autograd/op_harness.h>

namespace kinet::testing {
namespace {

class CpuFusion : public ::testing::Test {
 protected:
  Tensor noise(const Shape& shape, uint64_t seed, float spread = 1) const {
    return random_tensor(shape, seed, -spread, spread).copy_to(stream);
  }

  static void expect_as_composed(const std::function<Tensor()>& run, double limit = 1e-6) {
    const Tensor composed = (Unfused(), run());
    for_instruction_sets([&] { EXPECT_LT(relative_error(run(), composed), limit); });
  }

  const Stream stream = Stream::create(Device::cpu(), {.threads = 2});
  const NoGrad unrecorded;
};

TEST_F(CpuFusion, ReadsFrames) {
  const Tensor first = noise({2, 9, 21, 4}, 1).channels(1, 4);
  const Tensor last = noise({2, 9, 21, 3}, 2) + 1.0F;
  const Padding padding{1, 2, 3, 4, Border::replicate};
  expect_as_composed([&] { return subtract_mean(first, last, padding).activations; });
  expect_as_composed([&] { return network_input({first, last}, {.reversed = true, .gain = 2, .padding = padding}); });
  expect_as_composed([&] {
    return network_input({first}, {.gains = noise({3}, 3), .offsets = noise({3}, 4), .size = {32, 16}});
  });
}

// A short flow keeps neighbouring pixels' samples together, and a long one scatters them and leaves the image.
TEST_F(CpuFusion, WarpsAndBlends) {
  for (const auto& [width, length] : {std::pair{1, 1.0F}, {53, 0.4F}, {53, 30.0F}}) {
    const Tensor flow = noise({2, 7, width, 4}, 1, length) + 0.5F;
    const Tensor rest = noise({2, 7, width, 23}, 2);
    expect_as_composed([&, width = width] {
      return warp_and_blend(noise({4, 7, width, 3}, 3), flow, sigmoid(rest.channels(0, 1)),
                            noise({2, 1, 1, 1}, 4, 0.3F), rest.last_channels(3));
    });
    expect_as_composed([&, width = width] {
      return warp_and_concat(rest.channels(4, 23), noise({4, 7, width, 21}, 5), flow);
    });
  }
}

TEST_F(CpuFusion, ConvolvesImagesWhereTheyAre) {
  for (const auto& [taps, stride] : {std::pair{1, 1}, {3, 1}, {3, 2}, {4, 2}}) {
    const Tensor wide = noise({1, 70, 67, 60}, 1);
    const Tensor weight = noise({48, taps, taps, 75}, 2);
    const auto joined = [&] { return cat({wide.channels(1, 34), noise({1, 70, 67, 2}, 3), wide.last_channels(40)}); };
    EXPECT_EQ(joined().parts.size(), 3);
    expect_as_composed([&, stride = stride] { return conv2d(joined(), weight, {}, {stride, 1, 1}); }, 5e-6);
    expect_as_composed([&] { return conv2d(joined(), weight); }, 5e-6);
  }
}

TEST_F(CpuFusion, RefinesAFlowAlikeWithEachInstructionSet) {
  const Tensor first = resize(noise({2, 5, 9, 3}, 1), {.size = {71, 39}});
  const Tensor last = warp(first, full({2, 39, 71, 2}, 0.7F, stream));
  expect_as_composed([&] { return refine_flow(first, last, zeros({2, 39, 71, 2}, stream), {2, 2, 1, 4}); }, 1e-4);
}

TEST_F(CpuFusion, StripsGiveTheWholeImage) {
  const Tensor x = noise({2, 101, 9, 5}, 1);
  const Tensor both = noise({4, 101, 9, 6}, 2);
  const Tensor flow = noise({2, 101, 9, 4}, 3, 40);
  std::vector<bool> lasts;
  const auto chain = [&](const Strip& rows) {
    lasts.push_back(rows.is_last);
    const Tensor inner = conv2d(warp_and_concat(x, both, flow, rows), noise({5, 3, 3, 21}, 4), {}, {1, 1, 1});
    return conv_transpose2d(inner + rows(x), noise({5, 4, 4, 3}, 5), {}, {2, 1, 1});
  };
  const Tensor whole = in_strips(x, {.channels = 21, .reach = 2}, chain);
  EXPECT_LT(relative_error(in_strips(x, {.channels = 1 << 20, .reach = 2}, chain), whole), 5e-6);
  EXPECT_EQ(lasts, (std::vector{true, false, false, false, true}));
  EXPECT_GT(relative_error(in_strips(x, {.channels = 1 << 20, .reach = 1}, chain), whole), 1e-2);
}

}  // namespace
}  // namespace kinet::testing
