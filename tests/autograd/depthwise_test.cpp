#include <kinet/layers/conv.h>
#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>

namespace kinet::testing {
namespace {

TEST(Ops, DepthwiseConvolution) {
  for (const auto& sizes : {std::pair<Shape, Size>{{2, 4, 19, 17}, {3, 3}},
                            {{1, 2, 33, 16}, {23, 1}},
                            {{1, 13, 2, 3}, {1, 23}},
                            {{1, 1, 1, 130}, {23, 1}}}) {
    const Shape image = sizes.first;
    const Size kernel = sizes.second;
    check_op(
        {{image}, {{image[3], kernel.height, kernel.width, 1}}, {{image[3]}}},
        [](const Tensors& in) { return depthwise_conv2d(in[0], in[1], in[2], in[0]); },
        [&](const Arrays& in) {
          return Array::of(image, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            double sum = in[2](0, 0, 0, c) + in[0](n, y, x, c);
            for (int tap = 0; tap < kernel.height * kernel.width; ++tap) {
              const int i = tap / kernel.width;
              const int j = tap % kernel.width;
              sum += in[1](c, i, j, 0) * in[0].or_zero(n, y + i - kernel.height / 2, x + j - kernel.width / 2, c);
            }
            return sum;
          });
        });
  }
}

TEST(Ops, DepthwiseTransposedConvolution) {
  for (const int factor : {2, 4}) {
    const Shape large{2, int64_t{2} * factor, int64_t{3} * factor, 17};
    check_op(
        {{{2, 2, 3, 17}}, {{17, int64_t{2} * factor, int64_t{2} * factor, 1}}, {large}},
        [&](const Tensors& in) { return depthwise_conv_transpose2d(in[0], in[1], factor, factor / 2, in[2]); },
        [&](const Arrays& in) {
          return Array::of(large, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            double sum = in[2](n, y, x, c);
            for (int64_t i = 0; i < 6; ++i)
              sum += in[0](n, i / 3, i % 3, c) *
                     in[1].or_zero(c, y + factor / 2 - i / 3 * factor, x + factor / 2 - i % 3 * factor, 0);
            return sum;
          });
        });
  }
}

TEST(Ops, PartialConvolutionUsesAndTrainsOnlyItsCorner) {
  Parameters parameters(tested(), 1);
  const Conv2d layer(Scope(parameters) / "gate", 6, 4, padded(3));
  const Tensor& weight = parameters.list()[0].value;
  const Tensor x = random_tensor({1, 3, 5, 2}, 1);
  const Tensor out = layer.partial(x, 3, {}, 1);
  backward(sum(out));
  const NoGrad unrecorded;
  const Tensor corner = weight.slice(0, 0, 3).channels(1, 3);
  EXPECT_EQ(relative_error(out, conv2d(x, clone(corner), parameters.list()[1].value.channels(0, 3), {1, 1, 1})), 0);
  const std::vector<float> gradient = grad(weight).to_vector();
  EXPECT_EQ(std::ssize(gradient) - std::count(gradient.begin(), gradient.end(), 0.0F), corner.numel());
  EXPECT_TRUE(fails_with([&] { layer.partial(x, 5); }, {"gate has 4 filters of 6 channels", "run 5"}));
  EXPECT_TRUE(fails_with([&] { layer.partial(x, 4, {}, 5); }, {"gate", "channels 5 to 6"}));
}

}  // namespace
}  // namespace kinet::testing
