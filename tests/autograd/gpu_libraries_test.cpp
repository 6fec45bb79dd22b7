// cuDNN and cuBLAS, as kinet uses them.
#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

class GpuLibraries : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!tested().device().is_cuda()) GTEST_SKIP() << "needs a GPU";
  }
};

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

}  // namespace
}  // namespace kinet::testing
