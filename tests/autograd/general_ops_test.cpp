// tests/programs holds these ops to PyTorch in float32. Here are their other types, special values and errors.
#include <kinet/layers/norm.h>
#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

using Values = std::vector<float>;
Tensor tensor(const Values& values) { return Tensor::from(values, {std::ssize(values)}, tested()); }

TEST(Ops, ElementaryFunctions) {
  check_op(
      {{{2, 3, 5, 7}, 0.5, 2}}, [](const Tensors& in) { return exp(in[0]); },
      [](const Arrays& in) { return Array::of(in[0].shape, [&](auto... at) { return std::exp(in[0](at...)); }); });
  check_op(
      {{{2, 3, 5, 7}, 0.5, 2}, {{7}}}, [](const Tensors& in) { return pow(in[0], in[1]); },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](auto... at) { return std::pow(in[0](at...), in[1](at...)); });
      });
  check_op(
      {{{2, 3, 5, 7}, -4, 4}}, [](const Tensors& in) { return silu(in[0]); },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](auto... at) { return in[0](at...) / (1 + std::exp(-in[0](at...))); });
      });
}

TEST(Ops, ElementaryFunctionsOverTheirWholeDomains) {
  const Values numbers{0,      -0.0F,  1,     -1,   2,       -2,        3,        -3,        0.5F, -0.5F,
                       1e-42F, 1e-20F, 88.5F, -100, 1000.3F, -12345.6F, INFINITY, -INFINITY, NAN};
  const auto check = [&](const std::string& name, const Tensor& result, const auto& exact) {
    const Values got = result.to_vector();
    for (size_t i = 0; i < numbers.size(); ++i) {
      const auto wanted = static_cast<float>(exact(static_cast<double>(numbers[i])));
      const bool close =
          std::isfinite(wanted) ? std::abs(got[i] - wanted) <= 1e-6 * std::abs(wanted) + 1e-44 : got[i] == wanted;
      EXPECT_TRUE(std::isnan(wanted) ? std::isnan(got[i]) : close)
          << name << " of " << numbers[i] << " is " << got[i] << ", not " << wanted;
    }
  };
  for_instruction_sets([&] {
    const Tensor x = tensor(numbers);
    check("exp", exp(x), [](double v) { return std::exp(v); });
    check("log", log(x), [](double v) { return std::log(v); });
    check("sin", sin(x), [](double v) { return std::sin(v); });
    check("cos", cos(x), [](double v) { return std::cos(v); });
    check("softplus", softplus(x), [](double v) { return v > 50 ? v : std::log1p(std::exp(v)); });
    for (const float y : numbers) check(text("power ", y), pow(x, y), [y](double v) { return std::pow(v, y); });
  });
}

// Shrunk to one row, each row counts by its distance from the middle. Bicubic keeps the columns as they are.
TEST(Ops, ResizingByAWideFilter) {
  check_op(
      {{{2, 4, 5, 9}}},
      [](const Tensors& in) {
        return resize(in[0], {.size = {5, 1}, .gain = 2, .antialias = true});
      },
      [](const Arrays& in) {
        return Array::of({2, 1, 5, 9}, [&](int64_t n, int64_t /*y*/, int64_t x, int64_t c) {
          return (5 * (in[0](n, 0, x, c) + in[0](n, 3, x, c)) + 7 * (in[0](n, 1, x, c) + in[0](n, 2, x, c))) / 12;
        });
      });
  check_op(
      {{{2, 4, 5, 3}}},
      [](const Tensors& in) {
        return resize(in[0], {.size = {5, 1}, .mode = ResizeMode::bicubic});
      },
      [](const Arrays& in) {
        return Array::of({2, 1, 5, 3}, [&](int64_t n, int64_t /*y*/, int64_t x, int64_t c) {
          return (19 * (in[0](n, 1, x, c) + in[0](n, 2, x, c)) - 3 * (in[0](n, 0, x, c) + in[0](n, 3, x, c))) / 32;
        });
      });
}

TEST(Ops, UnfoldHasTheChannelAsItsSlowIndex) {
  check_op(
      {{{2, 5, 4, 3}}},
      [](const Tensors& in) {
        return unfold(in[0], {3, 2}, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}});
      },
      [](const Arrays& in) {
        return Array::of({2, 3, 2, 18}, [&](int64_t n, int64_t y, int64_t x, int64_t k) {
          return in[0].or_zero(n, 2 * y - 1 + k % 6 / 2, x + k % 2 * 2, k / 6);
        });
      });
}

TEST(Ops, TrainingOpsAtTheirEdges) {
  EXPECT_FLOAT_EQ(var(tensor({1e4F + 1, 1e4F + 2, 1e4F + 6})).item(), 7);

  const Tensor still = require_grad(tensor({0, 0}));
  backward(sum(normalize(still, 0, 0.5F)));
  EXPECT_EQ(grad(still).to_vector(), (Values{2, 2}));

  const Tensor sure = require_grad(tensor({0, 1, 0, 1}));
  const Tensor losses = binary_cross_entropy(sure, tensor({0, 1, 1, 0}), Reduction::none);
  backward(sum(losses));
  EXPECT_EQ(losses.to_vector(), (Values{0, 0, 100, 100}));
  EXPECT_LT(relative_error(grad(sure), tensor({0, 0, -1e12F, 1e12F})), 1e-6);
  EXPECT_TRUE(std::isnan(binary_cross_entropy(tensor({1.5F}), tensor({1})).item()));
  EXPECT_EQ(binary_cross_entropy_with_logits(tensor({-500, 500}), tensor({1, 1}), Reduction::none).to_vector(),
            (Values{500, 0}));

  Parameters parameters(tested(), 1);
  const InstanceNorm norm(Scope(parameters) / "norm", 1, 0, true);
  EXPECT_LT(relative_error(norm(tensor({1, 3, 10, 30}).reshape({2, 1, 2, 1})).reshape({4}), tensor({-1, 1, -1, 1})),
            1e-6);
  EXPECT_EQ(parameters.list().back().name, "norm.bias");
}

TEST(Ops, LogSoftmax) {
  check_op(
      {{{2, 3, 2, 37}, -4, 4}}, [](const Tensors& in) { return log_softmax(in[0]); },
      [](const Arrays& in) {
        Array totals(in[0].shape.with(-1, 1));
        in[0].for_each([&](auto... at) { totals(at...) += std::exp(in[0](at...)); });
        return Array::of(in[0].shape, [&](auto... at) { return in[0](at...) - std::log(totals(at...)); });
      });
}

TEST(Ops, PoolingOfAnySize) {
  for (const bool averages : {false, true}) {
    check_op(
        {{{2, 5, 7, 11}, 0.1, 1}},
        [&](const Tensors& in) {
          return (averages ? avg_pool2d : max_pool2d)(in[0], {3, 2}, {.stride = 2, .padding = {1, 0}});
        },
        [&](const Arrays& in) {
          return Array::of({2, 3, 3, 11}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            double result = 0;
            for (int tap = 0; tap < 6; ++tap) {
              const double value = in[0].or_zero(n, 2 * y - 1 + tap / 2, 2 * x + tap % 2, c);
              result = averages ? result + value / 6 : std::max(result, value);
            }
            return result;
          });
        });
  }
}

TEST(Ops, Flip) {
  check_op(
      {{{2, 3, 5, 7}}}, [](const Tensors& in) { return flip(in[0], {2}); },
      [](const Arrays& in) {
        return Array::of(in[0].shape,
                         [&](int64_t n, int64_t y, int64_t x, int64_t c) { return in[0](n, y, 4 - x, c); });
      });
}

TEST(Ops, RankingPutsNanFirstAndKeepsTheOrderOfEquals) {
  const Tensor x = tensor({1, 3e38F, INFINITY, NAN, 1, -INFINITY, -3e38F});
  EXPECT_EQ(topk(x, 7).indices.to_vector(), (Values{3, 2, 1, 0, 4, 6, 5}));
  EXPECT_EQ(topk(x, 7, 0, false).indices.to_vector(), (Values{5, 6, 0, 4, 1, 2, 3}));
  EXPECT_EQ(argmin(x, 0).item(), 3);
  EXPECT_EQ(argmax(x, 0).dtype(), DType::int64);
}

TEST(Ops, RandomTensorsHaveTheirMomentsAndTheSameValuesOnEveryDevice) {
  const Shape shape{40'000};
  manual_seed(1);
  const Tensor normal = randn(shape, tested());
  const Tensor uniform = rand(shape, tested());
  EXPECT_NEAR(mean(normal).item(), 0, 0.02);
  EXPECT_NEAR(mean(normal * normal).item(), 1, 0.03);
  EXPECT_NEAR(mean(normal * roll(normal, 1024, 0)).item(), 0, 0.02);
  EXPECT_NEAR(mean(uniform).item(), 0.5, 0.01);
  EXPECT_NEAR(mean(uniform * uniform).item(), 1.0 / 3, 0.01);
  manual_seed(1);
  EXPECT_LT(relative_error(normal, randn(shape)), 1e-5);

  const Tensor x = require_grad(full(shape, 1, tested()));
  const Tensor dropped = dropout(x, 0.25);
  EXPECT_NEAR(mean(eq(dropped, 0)).item(), 0.25, 0.01);
  EXPECT_NEAR(mean(dropped).item(), 1, 0.02);
  backward(sum(dropped));
  EXPECT_EQ(grad(x).to_vector(), dropped.to_vector());
}

TEST(Ops, GeneralOpsSayWhatDoesNotFit) {
  const Tensor image = zeros({1, 4, 4, 6}, tested());
  EXPECT_TRUE(fails_with([&] { reshape(image, {5, -1}); }, {"-1", "[1, 4, 4, 6]"}));
  EXPECT_TRUE(fails_with(
      [&] {
        conv2d(image, zeros({4, 3, 3, 6}, tested()), {}, {.groups = 2});
      },
      {"2 groups", "[N, H, W, C]"}));
  EXPECT_TRUE(fails_with([&] { max_pool2d(image, 5); }, {"smaller than its kernel"}));
  EXPECT_TRUE(fails_with([&] { mse_loss(image, tensor({1})); }, {"mse_loss", "expand"}));
  EXPECT_TRUE(fails_with([&] { cross_entropy(image, tensor({1})); }, {"last axis is the classes"}));
  const auto beyond = [&] { return embedding(tensor({3}), zeros({3, 1}, tested())).item(); };
  EXPECT_TRUE(fails_with(beyond, {"embedding", "index 3", tested().device().is_cuda() ? "out of range" : "0 to 2"}));
}

}  // namespace
}  // namespace kinet::testing
