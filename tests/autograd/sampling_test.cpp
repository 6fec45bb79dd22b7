#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

double sample_clamped(const Array& image, int64_t n, double y, double x, int64_t c) {
  y = std::clamp(y, 0.0, static_cast<double>(image.size(1) - 1));
  x = std::clamp(x, 0.0, static_cast<double>(image.size(2) - 1));
  double total = 0;
  for (const double row : {std::floor(y), std::floor(y) + 1}) {
    for (const double column : {std::floor(x), std::floor(x) + 1}) {
      const double weight = (1 - std::abs(y - row)) * (1 - std::abs(x - column));
      if (weight > 0) total += weight * image(n, std::lround(row), std::lround(column), c);
    }
  }
  return total;
}

TEST(Ops, Resize) {
  struct Case {
    Shape image;
    ResizeOptions options;
    Shape out;
  };
  for (const Case& c : std::vector<Case>{{{2, 3, 5, 4}, {.scale = 2, .gain = 2}, {2, 6, 10, 4}},
                                         {{1, 2, 3, 19}, {.scale = 8}, {1, 16, 24, 19}},
                                         {{1, 11, 9, 3}, {.scale = 0.8}, {1, 8, 7, 3}},
                                         {{1, 13, 17, 1}, {.scale = 0.25}, {1, 3, 4, 1}},
                                         {{1, 1, 5, 2}, {.size = {3, 7}}, {1, 7, 3, 2}},
                                         {{1, 4, 4, 2}, {.size = {7, 7}, .scale = 1.25}, {1, 7, 7, 2}}}) {
    const auto source = [&](int axis, int64_t index) {
      const double scale =
          c.options.scale > 0 ? c.options.scale : static_cast<double>(c.out[axis]) / static_cast<double>(c.image[axis]);
      return (static_cast<double>(index) + 0.5) / scale - 0.5;
    };
    check_op(
        {{c.image}}, [&](const Tensors& in) { return resize(in[0], c.options); },
        [&](const Arrays& in) {
          return Array::of(c.out, [&](int64_t n, int64_t y, int64_t x, int64_t channel) {
            return c.options.gain * sample_clamped(in[0], n, source(1, y), source(2, x), channel);
          });
        });
  }
}

TEST(Ops, ResizeWithAlignedCorners) {
  for (const Shape& image : {Shape{2, 3, 4, 2}, Shape{1, 1, 13, 3}}) {
    for (const Size size : {Size{32, 24}, Size{3, 1}}) {
      const auto source = [](int64_t index, int64_t from, int to) {
        return to > 1 ? static_cast<double>(index * (from - 1)) / (to - 1) : 0;
      };
      check_op(
          {{image}}, [&](const Tensors& in) { return resize(in[0], {.size = size, .align_corners = true}); },
          [&](const Arrays& in) {
            return Array::of(
                {image[0], size.height, size.width, image[3]}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
                  return sample_clamped(in[0], n, source(y, image[1], size.height), source(x, image[2], size.width), c);
                });
          });
    }
  }
}

TEST(Ops, RepeatPixels) {
  check_op(
      {{{2, 3, 5, 3}}}, [](const Tensors& in) { return repeat_pixels(in[0], 2); },
      [](const Arrays& in) {
        return Array::of({2, 6, 10, 3},
                         [&](int64_t n, int64_t y, int64_t x, int64_t c) { return in[0](n, y / 2, x / 2, c); });
      });
}

TEST(Ops, Warp) {
  for (const Shape& shape : {Shape{2, 7, 5, 3}, Shape{1, 4, 3, 67}, Shape{1, 1, 9, 1}}) {
    check_op(
        {{shape}, {shape.with_channels(2), -3, 3}}, [](const Tensors& in) { return warp(in[0], in[1]); },
        [](const Arrays& in) {
          return Array::of(in[0].shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            return sample_clamped(in[0], n, static_cast<double>(y) + in[1](n, y, x, 1),
                                  static_cast<double>(x) + in[1](n, y, x, 0), c);
          });
        });
  }
}

TEST(Ops, WarpGradientAtWholePositionsLooksAheadAndIsZeroOnTheBorder) {
  const Tensor flow = require_grad(zeros({1, 1, 4, 2}, tested()));
  backward(sum(warp(Tensor::from(std::vector<float>{1, 2, 4, 8}, {1, 1, 4, 1}, tested()), flow)));
  EXPECT_EQ(grad(flow).to_vector(), (std::vector<float>{0, 0, 2, 0, 4, 0, 0, 0}));
}

TEST(Ops, WarpNeverMakesAnAddressOfANonFiniteFlow) {
  const Tensor image = require_grad(Tensor::from(std::vector<float>{1, 2, 4, 8}, {1, 1, 4, 1}, tested()));
  const Tensor flow =
      Tensor::from(std::vector<float>{INFINITY, 0, -3e38F, 3e38F, NAN, NAN, 5e9F, -INFINITY}, {1, 1, 4, 2}, tested());
  const Tensor out = warp(image, require_grad(flow));
  const std::vector<float> values = out.to_vector();
  backward(sum(out));
  EXPECT_EQ((std::vector{values[0], values[1], values[3]}), (std::vector<float>{8, 1, 8}));
  EXPECT_TRUE(std::isnan(values[2]));
  EXPECT_EQ(grad(image).to_vector()[3], 2);
}

}  // namespace
}  // namespace kinet::testing
