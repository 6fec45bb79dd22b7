#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

using Group = std::function<int64_t(int64_t n, int64_t y, int64_t x, int64_t c)>;

// Elements with the same `group` are normalised together.
Array standardised(const Array& in, const Group& group, double epsilon) {
  std::map<int64_t, std::array<double, 3>> sums;
  in.for_each([&](auto... at) {
    for (int power = 0; power < 3; ++power) sums[group(at...)].at(power) += std::pow(in(at...), power);
  });
  return Array::of(in.shape, [&](auto... at) {
    const auto [count, sum, squares] = sums[group(at...)];
    return (in(at...) - sum / count) / std::sqrt(squares / count - std::pow(sum / count, 2) + epsilon);
  });
}

Array scaled(const Array& x, const Arrays& in) {
  return Array::of(x.shape, [&](auto... at) { return x(at...) * in[1](at...) + in[2](at...); });
}

TEST(Ops, LayerNorm) {
  for (const Shape& shape : {Shape{2, 3, 5, 7}, Shape{1, 2, 1, 92}}) {
    check_op(
        {{shape, 1, 3}}, [](const Tensors& in) { return layer_norm(in[0], 0.01F); },
        [](const Arrays& in) {
          return standardised(
              in[0], [](int64_t n, int64_t y, int64_t x, int64_t) { return n * 100 + y * 10 + x; }, 0.01);
        });
  }
}

TEST(Ops, LayerNormWithAScaleAndAShift) {
  check_op(
      {{{2, 3, 3, 19}}, {{19}}, {{19}}}, [](const Tensors& in) { return layer_norm(in[0], 1e-5F, in[1], in[2]); },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          double mean = 0;
          double square = 0;
          for (int k = 0; k < 19; ++k) mean += in[0](n, y, x, k) / 19;
          for (int k = 0; k < 19; ++k) square += std::pow(in[0](n, y, x, k) - mean, 2) / 19;
          return (in[0](n, y, x, c) - mean) / std::sqrt(square + 1e-5F) * in[1](n, y, x, c) + in[2](n, y, x, c);
        });
      });
}

TEST(Ops, GroupNorm) {
  for (const Shape& shape : {Shape{2, 3, 5, 6}, Shape{1, 13, 11, 3}, Shape{2, 1, 1, 132}}) {
    const Group group = [&](int64_t n, int64_t, int64_t, int64_t c) { return n * 3 + c / (shape[3] / 3); };
    check_op(
        {{shape, 1, 3}, {{shape[3]}}, {{shape[3]}}},
        [](const Tensors& in) { return group_norm(in[0], 3, 0.01F, in[1], in[2]).out; },
        [&](const Arrays& in) { return scaled(standardised(in[0], group, 0.01), in); });
  }
  EXPECT_TRUE(fails_with([] { group_norm(random_tensor({1, 2, 2, 5}, 1), 3, 0); }, {"3 equal groups of 5"}));
}

TEST(Ops, BatchNorm) {
  check_op(
      {{{3, 7, 9, 5}}}, [](const Tensors& in) { return batch_norm(in[0], 0.01F).out; },
      [](const Arrays& in) {
        return standardised(
            in[0], [](int64_t, int64_t, int64_t, int64_t c) { return c; }, 0.01);
      });
}

TEST(Ops, BatchNormKeepsASmallVarianceBesideALargeMean) {
  const Normalised result =
      batch_norm(Tensor::from(std::vector<float>{4096.5, 4095.5, 4096.5, 4095.5}, {2, 1, 2, 1}, tested()), 0);
  EXPECT_EQ(result.mean.item(), 4096);
  EXPECT_EQ(result.variance.item(), 0.25);
}

TEST(Ops, RunningValuesPassOverNonFiniteOnes) {
  const Tensor running = full({3}, 1, tested());
  move_towards(running, Tensor::from(std::vector<float>{3, NAN, INFINITY}, {3}, tested()), 0.25F, 3);
  EXPECT_EQ(running.to_vector(), (std::vector<float>{3, 1, 1}));
}

TEST(Ops, Softmax) {
  for (const Shape& shape : {Shape{2, 3, 7}, Shape{1, 3, 24}, Shape{1, 1, 2, 131}, Shape{1, 1, 275}}) {
    check_op(
        {{shape, 300, 310}}, [](const Tensors& in) { return softmax(in[0], 0.5F); },
        [](const Arrays& in) {
          return Array::of(in[0].shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            double total = 0;
            for (int64_t k = 0; k < in[0].size(3); ++k) total += std::exp((in[0](n, y, x, k) - in[0](n, y, x, c)) / 2);
            return 1 / total;
          });
        });
  }
}

TEST(Ops, SoftmaxGivesNothingToMaskedChannels) {
  std::vector<float> scores(300, -INFINITY);
  scores[3] = scores[299] = -500;
  std::vector<float> expected(300);
  expected[3] = expected[299] = 0.5F;
  EXPECT_EQ(softmax(Tensor::from(scores, {1, 300}, tested())).to_vector(), expected);
}

TEST(Ops, AttentionWholeOrInTiles) {
  for (const Shape& values : {Shape{2, 2, 3, 4}, Shape{1, 2, 3, 2}}) {
    check_op(
        {{{2, 3, 3, 5}}, {{2, 2, 3, 5}}, {values}},
        [](const Tensors& in) { return attention(in[0], in[1], in[2], 50); },
        [](const Arrays& in) {
          return Array::of(in[0].shape.with_channels(in[2].size(3)), [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            double total = 0;
            double mixed = 0;
            for (int key = 0; key < 6; ++key) {
              double score = 0;
              for (int k = 0; k < 5; ++k) score += in[0](n, y, x, k) * in[1](n, key / 3, key % 3, k) / std::sqrt(5);
              total += std::exp(score);
              mixed += std::exp(score) * in[2](n, key / 3, key % 3, c);
            }
            return mixed / total;
          });
        });
  }
}

// Recording keeps the scores, so it takes other kernels. The peaks here rise from chunk to chunk, and by much.
TEST(Ops, AttentionOverManyKeysIsTheSameWithoutItsScores) {
  const Tensor query = random_tensor({2, 7, 19, 9}, 1, -20, 20);
  const Tensor key = random_tensor({2, 11, 23, 9}, 2) * arange(0, 11, 1, tested()).reshape({1, 11, 1, 1});
  for (const Shape& values : {Shape{2, 11, 23, 13}, Shape{1, 11, 23, 2}}) {
    const Tensor value = random_tensor(values, 3);
    const Tensor expected = attention(require_grad(clone(query)), key, value);
    for_instruction_sets([&] { EXPECT_LT(relative_error(attention(query, key, value), expected), 1e-4) << values; });
  }
}

}  // namespace
}  // namespace kinet::testing
