#include <kinet/autograd/ops/attention.h>
#include <kinet/core/precision.h>
#include <kinet/tests/autograd/op_harness.h>

#include <bit>
#include <cmath>

namespace kinet::testing {
namespace {

// With the instructions where the processor has them, and otherwise simulated.
class CpuBfloat16 : public ::testing::Test {
 protected:
  static Tensor rounded(const Tensor& x) { return cast(cast(x, DType::bfloat16), DType::float32); }

  const ScopedVariable forced{"KINET_CPU_BF16", "1"};
  const NoGrad unrecorded;
};

TEST_F(CpuBfloat16, RoundsOnlyTheOperands) {
  for_instruction_sets([&] {
    const Stream stream =
        Stream::create(Device::cpu(), {.threads = 2, .precision = Precision::bf16, .winograd = false});
    const Stream exact = Stream::create(Device::cpu(), {.threads = 2, .winograd = false});
    EXPECT_EQ(stream.precision(), Precision::bf16);
    EXPECT_EQ(activation_type(stream), DType::float32);
    for (const ConvCase& of : std::vector<ConvCase>{{{2, 9, 11, 19}, {35, 3, 3, 19}, {2, 1, 1}},
                                                    {{1, 3, 5, 70}, {83, 1, 1, 70}, {}},
                                                    {{1, 20, 21, 33}, {17, 1, 1, 33}, {}},
                                                    {{1, 5, 6, 18}, {18, 4, 4, 16}, {2, 1, 1}, true}}) {
      const auto convolve = [&](const Stream& on, const Tensor& x, const Tensor& weight) {
        return (of.transposed ? conv_transpose2d : conv2d)(x.copy_to(on), weight.copy_to(on), {}, of.geometry, {}, {});
      };
      // A little beside values of 16 bits, so that none is halfway between two.
      const Tensor x = rounded(random_tensor(of.image, 1));
      const Tensor weight = rounded(random_tensor(of.weight, 2));
      EXPECT_LT(relative_error(convolve(stream, 1.001F * x, 0.999F * weight), convolve(exact, x, weight)), 1e-6)
          << of.weight;
    }
  });
}

TEST_F(CpuBfloat16, RoundsTheOperandsOfJoinedImagesAndOfCorrelation) {
  const auto image = [](int64_t channels, uint64_t seed) {
    return rounded(random_tensor({2, 21, 23, channels}, seed));
  };
  const Stream exact = Stream::create(Device::cpu(), {.winograd = false});
  const auto results = [&](const Stream& on, float gain) {
    const Tensor a = (gain * image(17, 1)).copy_to(on);
    const Tensor b = (gain * image(17, 2)).copy_to(on);
    const Cat joined = cat({a, (gain * image(3, 3)).copy_to(on), b});
    EXPECT_EQ(joined.parts.size(), 3);
    return Tensors{conv2d(joined, rounded(random_tensor({20, 1, 1, 37}, 4)).copy_to(on)),
                   conv2d(joined, rounded(random_tensor({20, 3, 3, 37}, 5)).copy_to(on)), correlate(a, b, 2)};
  };
  const Tensors expected = results(exact, 1);
  for_instruction_sets([&] {
    const Tensors made =
        results(Stream::create(Device::cpu(), {.precision = Precision::bf16, .winograd = false}), 1.001F);
    for (size_t i = 0; i < made.size(); ++i) EXPECT_LT(relative_error(made[i], expected[i]), 1e-6) << i;
  });
}

TEST_F(CpuBfloat16, AttentionRoundsUnlessItsValuesArePositions) {
  for (const int64_t channels : {2, 19}) {
    const auto attend = [&](const StreamOptions& options) {
      const Stream stream = Stream::create(Device::cpu(), options);
      return attention(random_tensor({2, 7, 11, 33}, 1).copy_to(stream),
                       random_tensor({2, 9, 23, 33}, 2).copy_to(stream),
                       random_tensor({2, 9, 23, channels}, 3).copy_to(stream));
    };
    for_instruction_sets([&] {
      const double error = relative_error(attend({.precision = Precision::bf16}), attend({}));
      EXPECT_TRUE(channels == 2 ? error == 0 : error > 1e-4 && error < 5e-3) << error;
    });
  }
}

// Odd numbers of rows and of tiles leave some without a partner.
TEST(CpuBfloat16Training, WeightGradientsStayNearFloat32s) {
  const ScopedVariable forced{"KINET_CPU_BF16", "1"};
  for (const ConvCase& of : std::vector<ConvCase>{{{1, 59, 59, 65}, {64, 3, 3, 65}, {1, 1, 1}},
                                                  {{2, 9, 11, 19}, {35, 3, 3, 19}, {2, 1, 1}},
                                                  {{1, 1, 77, 33}, {17, 1, 1, 33}, {}},
                                                  {{1, 21, 20, 70}, {83, 1, 1, 70}, {}}}) {
    const auto gradient = [&](const StreamOptions& options) {
      const Stream stream = Stream::create(Device::cpu(), options);
      const Tensor weight = require_grad(random_tensor(of.weight, 2).copy_to(stream));
      const Tensor out = conv2d(random_tensor(of.image, 1).copy_to(stream), weight, {}, of.geometry);
      backward(out, random_tensor(out.shape(), 3).copy_to(stream));
      return grad(weight);
    };
    const Tensor exact = gradient({});
    for_instruction_sets([&] {
      for (const bool winograd : {false, true}) {
        const double error = relative_error(gradient({.precision = Precision::bf16, .winograd = winograd}), exact);
        EXPECT_TRUE(error > 1e-3 && error < (winograd ? 2e-2 : 3e-3)) << of.weight << ": " << error;
      }
    });
  }
}

TEST_F(CpuBfloat16, WinogradStaysNearFloat32) {
  for (const ConvCase& of : std::vector<ConvCase>{{{1, 61, 55, 65}, {64, 3, 3, 65}, {1, 1, 1}},
                                                  {{1, 60, 61, 51}, {48, 6, 6, 51}, {2, 2, 2}}}) {
    const auto convolve = [&](const StreamOptions& options) {
      const Stream stream = Stream::create(Device::cpu(), options);
      return conv2d(random_tensor(of.image, 1).copy_to(stream), random_tensor(of.weight, 2).copy_to(stream), {},
                    of.geometry);
    };
    const Tensor exact = convolve({});
    for_instruction_sets([&] {
      const double error = relative_error(convolve({.threads = 2, .precision = Precision::bf16}), exact);
      EXPECT_LT(error, 2e-2) << of.weight;
      EXPECT_GT(error, 3e-3) << of.weight;  // The direct form has less.
    });
  }
}

TEST_F(CpuBfloat16, KeepsNanAndTheDigitsOfPicturesAndFlow) {
  const Stream stream = Stream::create(Device::cpu(), {.precision = Precision::bf16});
  for (const Shape& shape : {Shape{32, 1, 1, 3}, Shape{2, 1, 1, 32}}) {
    const Tensor x = random_tensor({1, 4, 4, shape[3]}, 1).copy_to(Device::cpu());
    const Tensor weight = random_tensor(shape, 2).copy_to(Device::cpu());
    EXPECT_EQ(relative_error(conv2d(x.copy_to(stream), weight.copy_to(stream), {}), conv2d(x, weight, {})), 0);
  }
  const Tensor spoilt = Tensor::from(std::vector(16, std::bit_cast<float>(0x7FFFFFFF)), {1, 1, 1, 16}, stream);
  EXPECT_TRUE(std::isnan(conv2d(spoilt, full({16, 1, 1, 16}, 1, stream), {}).to_vector()[0]));
}

TEST_F(CpuBfloat16, IsFloat32WithANoticeWhereTheProcessorLacksIt) {
  EXPECT_EQ(precision_notice(Precision::bf16, Device::cpu()), "");
  EXPECT_EQ(choose_precision("auto", Device::cpu(), Precision::bf16), Precision::fp32);
  const ScopedVariable lacking("KINET_CPU_BF16", "0");
  EXPECT_EQ(Stream::create(Device::cpu(), {.precision = Precision::bf16}).precision(), Precision::fp32);
  EXPECT_TRUE(mentions(precision_notice(Precision::bf16, Device::cpu()), {"no bfloat16 instructions", "fp32"}));
}

}  // namespace
}  // namespace kinet::testing
