#include <kinet/tests/autograd/op_harness.h>

namespace kinet::testing {
namespace {

// The result, and the gradients of the image and the weight. The image and the result are slices of wider ones.
Tensors convolve_on(const StreamOptions& options, const ConvCase& of) {
  const Stream stream = Stream::create(Device::cpu(), options);
  const auto random = [&](const Shape& shape, uint64_t seed) { return random_tensor(shape, seed).copy_to(stream); };
  const Tensor x = require_grad(random(of.image.with_channels(of.image[3] + 3), 1)).channels(2, of.image[3] + 2);
  const Tensor weight = require_grad(random(of.weight, 2));
  const auto convolve = of.transposed ? conv_transpose2d : conv2d;
  const Tensor plain = convolve(x, weight, {}, of.geometry, {}, {});
  backward(plain, random(plain.shape(), 3));
  const NoGrad unrecorded;
  const Shape channels{plain.size(3)};
  const Tensor into = zeros(plain.shape().with_channels(plain.size(3) + 1), stream);
  convolve(x, weight, random(channels, 4), of.geometry,
           {random(plain.shape(), 5), Activation::prelu(random(channels, 6)), into.last_channels(plain.size(3))}, {});
  return {into, grad(x), grad(weight)};
}

TEST(Winograd, GivesWhatDirectConvolutionDoes) {
  // Tiles of 4 in blocks, tiles of 4 in stages, tiles of 2, no padding, and the phases of a transposed convolution.
  for (const ConvCase& of : std::vector<ConvCase>{{{2, 61, 55, 19}, {35, 3, 3, 19}, {1, 1, 1}},
                                                  {{1, 30, 33, 70}, {83, 3, 3, 70}, {1, 1, 1}},
                                                  {{9, 6, 6, 130}, {130, 3, 3, 130}, {1, 1, 1}},
                                                  {{1, 40, 41, 32}, {32, 3, 3, 32}, {1, 0, 0}},
                                                  {{2, 29, 31, 60}, {60, 4, 4, 11}, {2, 1, 1}, true}}) {
    SCOPED_TRACE(of.image);
    const Tensors direct = convolve_on({.winograd = false}, of);
    for_instruction_sets([&] {
      const Tensors fast = convolve_on({.threads = 3}, of);
      const Tensors alone = convolve_on({.threads = 1}, of);
      for (size_t i = 0; i < (of.transposed ? 1 : 3); ++i) {
        EXPECT_LT(relative_error(fast[i], direct[i]), 3e-6) << i;
        EXPECT_GT(relative_error(fast[i], direct[i]), 0) << i;
        EXPECT_EQ(relative_error(fast[i], alone[i]), 0) << i;
      }
    });
  }
}

TEST(Winograd, TakesStridedAndTransposedWindowsByPhases) {
  // Two taps and three, odd sizes, phases that start a position late, and phases of unequal windows.
  for (const ConvCase& of : std::vector<ConvCase>{{{1, 51, 58, 61}, {64, 4, 3, 61}, {2, 0, 1}},
                                                  {{2, 37, 30, 35}, {45, 6, 6, 35}, {2, 2, 2}},
                                                  {{1, 29, 28, 64}, {64, 3, 4, 47}, {2, 0, 1}, true},
                                                  {{1, 19, 23, 48}, {48, 5, 6, 21}, {2, 2, 1}, true}}) {
    SCOPED_TRACE(of.weight);
    const Tensors direct = convolve_on({.winograd = false}, of);
    for_instruction_sets([&] {
      const Tensors fast = convolve_on({.threads = 3}, of);
      for (size_t i = 0; i < 2; ++i) EXPECT_LT(relative_error(fast[i], direct[i]), 3e-6) << i;
      EXPECT_GT(relative_error(fast[0], direct[0]), 0);
    });
  }
}

TEST(Ops, AKeptWeightFollowsItsChanges) {
  const NoGrad unrecorded;
  const Tensor x = random_tensor({1, 12, 12, 24}, 1);
  const Tensor weight = random_tensor({16, 3, 3, 32}, 2);
  for (int64_t first = 0; first < 3; ++first) {
    const Tensor part = weight.channels(first % 2, first % 2 + 24);
    EXPECT_EQ(relative_error(conv2d(x, part, {}), conv2d(x, clone(part), {})), 0);
    if (first == 1) fill(weight.select(0, 3), 0.5F);
  }
}

}  // namespace
}  // namespace kinet::testing
