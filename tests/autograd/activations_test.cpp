#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

void check_function(const Function& op, const std::function<double(double)>& naive, double low = -4) {
  check_op(
      {{{2, 3, 5, 19}, low, 4}}, [&](const Tensors& in) { return op(in[0]); },
      [&](const Arrays& in) { return Array::of(in[0].shape, [&](auto... at) { return naive(in[0](at...)); }); });
}

double exact_gelu(double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }

TEST(Ops, Tanh) {
  check_function([](const Tensor& x) { return tanh(x); }, [](double x) { return std::tanh(x); });
}
TEST(Ops, Gelu) { check_function(gelu, exact_gelu); }

TEST(Ops, LeakyRelu) {
  check_function([](const Tensor& x) { return leaky_relu(x, 0.1F); }, [](double x) { return x > 0 ? x : 0.1 * x; });
}

TEST(Ops, InverseRoot) {
  check_function([](const Tensor& x) { return inverse_root(x, 0.5F); }, [](double x) { return 1 / std::sqrt(x + 0.5); },
                 0);
}

TEST(Ops, MultiplyAdd) {
  check_op(
      {{{2, 3, 5, 7}}, {{7}}, {{2, 1, 5, 1}}}, [](const Tensors& in) { return multiply_add(in[0], in[1], in[2]); },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](auto... at) { return in[0](at...) * in[1](at...) + in[2](at...); });
      });
}

TEST(Ops, ActivationsAreAccurateOverTheWholeRangeAndKeepNan) {
  std::vector<float> points{NAN, 0, 1e-20F, 87.5F, -87.5F, 1e10F, -1e10F, 3e38F, -3e38F};
  for (int i = -3000; i < 3000; ++i) points.push_back(static_cast<float>(i) / 199);
  const Tensor x = Tensor::from(points, {std::ssize(points)}, tested());
  const auto expect_close = [&](const Tensor& result, double (*exact)(double)) {
    const std::vector<float> values = result.to_vector();
    EXPECT_TRUE(std::isnan(values[0]));
    for (size_t i = 1; i < points.size(); ++i) {
      ASSERT_NEAR(values[i], exact(points[i]), 2e-7 * std::max(std::abs(exact(points[i])), 1.0)) << points[i];
    }
  };
  expect_close(gelu(x), exact_gelu);
  expect_close(tanh(x), [](double v) { return std::tanh(v); });
  expect_close(sigmoid(x), [](double v) { return 1 / (1 + std::exp(-v)); });
}

}  // namespace
}  // namespace kinet::testing
