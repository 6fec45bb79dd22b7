// cuDNN and cuBLAS, as kinet uses them.
#include <kinet/autograd/ops.h>
#include <kinet/core/fusion.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

class GpuLibraries : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!tested().device().is_cuda()) GTEST_SKIP() << "needs a GPU";
  }
};

TEST_F(GpuLibraries, TimingThePlansLeavesTheGradientsAlone) {
  const auto gradient_on = [](const Stream& stream) {
    const Tensor weight = require_grad(random_tensor({64, 3, 3, 64}, 2).copy_to(stream));
    backward(sum(conv2d(random_tensor({1, 80, 80, 64}, 1, 0, 1).copy_to(stream), weight, {})));
    return grad(weight);
  };
  EXPECT_LT(relative_error(gradient_on(tested()), gradient_on(Device::cpu())), 1e-5);
}

TEST_F(GpuLibraries, OnlyTf32RoundsTheInputs) {
  if (gpu_info(tested().device()).architecture < 80) GTEST_SKIP() << "needs sm_80 or later";
  const Tensor x = random_tensor({2, 16, 16, 32}, 1);
  const Tensor weight = random_tensor({32, 3, 3, 32}, 2);
  const auto products = [&](const Stream& stream) {
    const Tensor rows = x.copy_to(stream).reshape({512, 32});
    return std::pair(conv2d(x.copy_to(stream), weight.copy_to(stream), {}), matmul(rows.permute({1, 0}), rows));
  };
  const auto [conv, product] = products(Device::cpu());
  for (const Precision precision : {Precision::fp32, Precision::tf32}) {
    const auto [our_conv, our_product] = products(Stream::create(tested().device(), {.precision = precision}));
    for (const double error : {relative_error(our_conv, conv), relative_error(our_product, product)}) {
      EXPECT_EQ(error > 1e-5, precision == Precision::tf32) << error;
      EXPECT_LT(error, 1e-3);
    }
  }
}

TEST_F(GpuLibraries, AWideConvolutionIsComparedWithCudnnsAndTimedBesideIt) {
  const NoGrad unrecorded;
  const Stream stream = Stream::create(tested().device(), {.precision = Precision::fp16});
  const auto convolve = [](const Stream& on) {
    return conv2d(to_activations(random_tensor({1, 40, 40, 120}, 1).copy_to(on)),
                  random_tensor({120, 3, 3, 120}, 2).copy_to(on), random_tensor({120}, 3).copy_to(on), {1, 1, 1},
                  {.activation = Activation::relu()});
  };
  const Tensor exact = convolve(Device::cpu());
  for (int call = 0; call < 2; ++call) EXPECT_LT(relative_error(convolve(stream), exact), 1e-3);
  const std::vector<Trial> trials = fusion_of(stream).trials();
  ASSERT_EQ(trials.size(), 1);
  EXPECT_EQ(trials[0].other, "cuDNN");
  EXPECT_GT(trials[0].error, 0);
  EXPECT_LT(trials[0].error, 1e-3);
  EXPECT_GT(std::min(trials[0].seconds, trials[0].other_seconds), 0);
}

}  // namespace
}  // namespace kinet::testing
