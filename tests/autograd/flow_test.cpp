#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

double sample(const Array& image, int64_t n, double y, double x, int64_t c) {
  double total = 0;
  for (const double row : {std::floor(y), std::floor(y) + 1}) {
    for (const double column : {std::floor(x), std::floor(x) + 1}) {
      total += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
               image.or_zero(n, std::lround(row), std::lround(column), c);
    }
  }
  return total;
}

// Of b, at the pixel plus its flow plus a whole step.
double displaced(const Array& b, const Array& flow, int64_t n, int64_t y, int64_t x, int64_t c, int64_t down = 0,
                 int64_t right = 0) {
  return sample(b, n, static_cast<double>(y + down) + flow(n, y, x, 1),
                static_cast<double>(x + right) + flow(n, y, x, 0), c);
}

TEST(Ops, WarpWithZeros) {
  check_op(
      {{{2, 5, 4, 35}}, {{2, 5, 4, 2}, -3, 3}}, [](const Tensors& in) { return warp_with_zeros(in[0], in[1]); },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](auto... at) { return displaced(in[0], in[1], at...); });
      });
}

// Both gradients are then one buffer, to which the kernel adds plainly and by atomics. TSan would see them meet.
TEST(Ops, CorrelationOfAMapWithItself) {
  const Tensor x = require_grad(random_tensor({1, 3, 4, 5}, 1).copy_to(tested()));
  const Tensor copy = require_grad(clone(x.detach()));
  const Tensor weights = random_tensor({1, 3, 4, 25}, 2).copy_to(tested());
  backward(correlate(x, x, 2), weights);
  backward(correlate(copy, clone(copy), 2), weights);
  EXPECT_LT(relative_error(grad(x), grad(copy)), 1e-6);
}

TEST(Ops, CorrelationHasRowsAsItsSlowIndex) {
  check_op(
      {{{2, 3, 4, 35}}, {{2, 3, 4, 35}}}, [](const Tensors& in) { return correlate(in[0], in[1], 1); },
      [](const Arrays& in) {
        return Array::of({2, 3, 4, 9}, [&](int64_t n, int64_t y, int64_t x, int64_t k) {
          double sum = 0;
          for (int c = 0; c < 35; ++c) sum += in[0](n, y, x, c) * in[1].or_zero(n, y + k / 3 - 1, x + k % 3 - 1, c);
          return sum;
        });
      });
}

TEST(Ops, CorrelationLookupHasColumnsAsItsSlowIndexInBothModes) {
  for (const CorrelationMode mode : {CorrelationMode::local, CorrelationMode::all_pairs}) {
    check_op(
        {{{2, 3, 5, 3}}, {{2, 3, 5, 3}}, {{2, 3, 5, 2}, -4, 4}},
        [&](const Tensors& in) { return Correlation(in[0], in[1], 3, mode)(in[2]); },
        [](const Arrays& in) {
          return Array::of({2, 3, 5, 49}, [&](int64_t n, int64_t y, int64_t x, int64_t k) {
            double sum = 0;
            for (int c = 0; c < 3; ++c)
              sum += in[0](n, y, x, c) * displaced(in[1], in[2], n, y, x, c, k % 7 - 3, k / 7 - 3);
            return sum / std::sqrt(3);
          });
        });
  }
}

// As RAFT has it: the products are pooled, and an odd row or column is dropped. The last level has no pixel.
TEST(Ops, CorrelationPyramidInBothModes) {
  const auto naive = [](const Arrays& in) {
    Arrays levels{in[1]};
    while (levels.size() < 4) {
      const Array finer = levels.back();
      levels.push_back(
          Array::of({2, finer.size(1) / 2, finer.size(2) / 2, 8}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            return (finer(n, 2 * y, 2 * x, c) + finer(n, 2 * y, 2 * x + 1, c) + finer(n, 2 * y + 1, 2 * x, c) +
                    finer(n, 2 * y + 1, 2 * x + 1, c)) /
                   4;
          }));
    }
    return Array::of({2, 5, 7, 36}, [&](int64_t n, int64_t y, int64_t x, int64_t k) {
      const int level = static_cast<int>(k / 9);
      const auto place = [&](int64_t pixel, int axis, int64_t step) {
        return std::ldexp(static_cast<double>(pixel) + in[2](n, y, x, axis), -level) + static_cast<double>(step - 1);
      };
      double sum = 0;
      for (int c = 0; c < 8; ++c)
        sum += in[0](n, y, x, c) * sample(levels[level], n, place(y, 1, k % 3), place(x, 0, k % 9 / 3), c);
      return sum / std::sqrt(8);
    });
  };
  for (const CorrelationMode mode : {CorrelationMode::local, CorrelationMode::all_pairs}) {
    check_op(
        {{{2, 5, 7, 8}}, {{2, 5, 7, 8}}, {{2, 5, 7, 2}, -3, 3}},
        [&](const Tensors& in) { return Correlation(in[0], in[1], 1, mode, 4)(in[2]); }, naive);
  }
}

TEST(Ops, CorrelationOfWideMaps) {
  check_op(
      {{{1, 2, 2, 197}}, {{1, 2, 2, 197}}}, [](const Tensors& in) { return correlate(in[0], in[1], 2); },
      [](const Arrays& in) {
        return Array::of({1, 2, 2, 25}, [&](int64_t n, int64_t y, int64_t x, int64_t k) {
          double sum = 0;
          for (int c = 0; c < 197; ++c) sum += in[0](n, y, x, c) * in[1].or_zero(n, y + k / 5 - 2, x + k % 5 - 2, c);
          return sum;
        });
      });
}

TEST(Ops, CorrelationNeverMakesAnAddressOfAWildFlow) {
  const Tensor features = require_grad(full({1, 1, 4, 4}, 1, tested()));
  const Tensor flow =
      Tensor::from(std::vector<float>{0, 0, 3e9F, -3e38F, NAN, 0, 0, -INFINITY}, {1, 1, 4, 2}, tested());
  for (const CorrelationMode mode : {CorrelationMode::local, CorrelationMode::all_pairs}) {
    const Tensor out = Correlation(features, features, 0, mode)(flow);
    const std::vector<float> values = out.to_vector();
    backward(sum(out));
    EXPECT_EQ((std::vector{values[0], values[1]}), (std::vector<float>{2, 0}));
    EXPECT_TRUE(std::isnan(values[2]));
    EXPECT_TRUE(all_finite(grad(features)));
  }
}

TEST(Ops, ConvexUpsampling) {
  check_op(
      {{{2, 2, 3, 2}}, {{2, 2, 3, 576}, -3, 3}}, [](const Tensors& in) { return convex_upsample(in[0], in[1]); },
      [](const Arrays& in) {
        return Array::of({2, 16, 24, 2}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          double total = 0;
          double mixed = 0;
          for (int64_t k = 0; k < 9; ++k) {
            const double weight = std::exp(in[1](n, y / 8, x / 8, 64 * k + y % 8 * 8 + x % 8));
            total += weight;
            mixed += weight * 8 * in[0].or_zero(n, y / 8 + k / 3 - 1, x / 8 + k % 3 - 1, c);
          }
          return mixed / total;
        });
      });
}

TEST(Ops, FlowLoss) {
  check_op(
      {{{2, 5, 7, 2}}, {{2, 5, 7, 2}}, {{2, 5, 7, 1}, 0, 1, true}},
      [](const Tensors& in) { return flow_loss(in[0], in[1], in[2], 1); },
      [](const Arrays& in) {
        Array loss(Shape{});
        in[0].for_each([&](int64_t n, int64_t y, int64_t x, int64_t c) {
          const bool counts = in[2](n, y, x, 0) >= 0.5 && std::hypot(in[1](n, y, x, 0), in[1](n, y, x, 1)) < 1;
          if (counts) loss.values[0] += std::abs(in[0](n, y, x, c) - in[1](n, y, x, c)) / 140;
        });
        return loss;
      });
}

TEST(Ops, FlowLossIgnoresNanWhereTheTruthIsInvalid) {
  const Tensor flow = require_grad(zeros({1, 1, 2, 2}, tested()));
  const Tensor loss = flow_loss(flow, Tensor::from(std::vector<float>{NAN, NAN, 1, -3}, flow.shape(), tested()),
                                Tensor::from(std::vector<float>{0, 1}, {1, 1, 2, 1}, tested()));
  backward(loss);
  EXPECT_EQ(loss.item(), 1);
  EXPECT_EQ(grad(flow).to_vector(), (std::vector<float>{0, 0, -0.25, 0.25}));
}

TEST(Ops, PixelGrid) {
  EXPECT_EQ(pixel_grid(2, 2, tested()).to_vector(), (std::vector<float>{0, 0, 1, 0, 0, 1, 1, 1}));
}

}  // namespace
}  // namespace kinet::testing
