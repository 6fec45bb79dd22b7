#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>

#include <numeric>

namespace kinet::testing {
namespace {

using Values = std::vector<float>;

Tensor counting(const Shape& shape) {
  Values values(shape.numel());
  std::iota(values.begin(), values.end(), 0.0F);
  return Tensor::from(values, shape, tested());
}

TEST(Tensors, ViewsSeeTheRightElements) {
  const Tensor x = counting({2, 2, 3});
  EXPECT_EQ(x.channels(1, 3).to_vector(), (Values{1, 2, 4, 5, 7, 8, 10, 11}));
  EXPECT_EQ(x.select(1, 1).to_vector(), (Values{3, 4, 5, 9, 10, 11}));
  EXPECT_EQ(x.select(0, 1).permute({1, 0}).to_vector(), (Values{6, 9, 7, 10, 8, 11}));
  EXPECT_EQ(x.last_channels(1).reshape({4}).to_vector(), (Values{2, 5, 8, 11}));
}

TEST(Tensors, ViewsShareMemoryAndVersion) {
  const Tensor x = counting({2, 3});
  const uint64_t before = x.version();
  fill(x.channels(0, 1), -1);
  EXPECT_EQ(x.to_vector(), (Values{-1, 1, 2, -1, 4, 5}));
  EXPECT_EQ(x.channels(2, 3).version(), before + 1);
}

TEST(Tensors, InterleavedChannelSlicesDoNotOverlap) {
  const Tensor x = counting({4, 6});
  EXPECT_FALSE(overlaps(x.channels(0, 3), x.channels(3, 6)));
  EXPECT_TRUE(overlaps(x.channels(0, 4), x.channels(3, 6)));
  EXPECT_TRUE(overlaps(x.channels(5, 6), x.reshape({24}).slice(0, 11, 12)));
}

TEST(Tensors, ImpossibleViewsAreRefused) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(fails_with([&] { x.channels(2, 4); }, {"2:4", "[2, 3]"}));
  EXPECT_TRUE(fails_with([&] { x.permute({1, 0}).reshape({6}); }, {"reshape", "strides"}));
  EXPECT_TRUE(fails_with([&] { x.item(); }, {"[2, 3]"}));
  EXPECT_TRUE(fails_with([&] { sigmoid(Tensor()); }, {"nothing"}));
}

TEST(Devices, NamesAreReadOrRefused) {
  EXPECT_EQ(parse_device("cuda:3"), Device::cuda(3));
  EXPECT_EQ(parse_device("cpu"), Device::cpu());
  for (const char* name : {"gpu", "cuda:", "cuda:x", "cuda:-1"}) EXPECT_THROW(parse_device(name), UsageError) << name;
}

TEST(Devices, SlurmsGrantLimitsTheCpus) {
  const ScopedVariable grant("SLURM_CPUS_PER_TASK", "1");
  EXPECT_EQ(available_cpus(), 1);
}

}  // namespace
}  // namespace kinet::testing
