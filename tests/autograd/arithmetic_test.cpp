#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

template <class Function>
void check_binary(const Function& function) {
  struct Case {
    Shape a, b, out;
  };
  for (const Case& c : std::vector<Case>{{{2, 3, 5, 7}, {2, 3, 5, 7}, {2, 3, 5, 7}},
                                         {{2, 3, 5, 1}, {2, 3, 5, 3}, {2, 3, 5, 3}},
                                         {{2, 11, 13, 3}, {2, 1, 1, 1}, {2, 11, 13, 3}},
                                         {{3, 1, 5}, {2, 1, 4, 1}, {2, 3, 4, 5}},
                                         {{37}, {}, {37}}}) {
    check_op(
        {{c.a}, {c.b, 0.5, 2}}, [&](const Tensors& in) { return function(in[0], in[1]); },
        [&](const Arrays& in) {
          return Array::of(c.out, [&](auto... at) { return function(in[0](at...), in[1](at...)); });
        });
  }
}

void check_unary(const std::function<Tensor(const Tensor&)>& op, const std::function<double(double)>& naive) {
  check_op(
      {{{2, 3, 5, 7}, -4, 4}}, [&](const Tensors& in) { return op(in[0]); },
      [&](const Arrays& in) { return Array::of(in[0].shape, [&](auto... at) { return naive(in[0](at...)); }); });
}

Array naive_sum(const Array& x, const Shape& shape, double scale) {
  Array out(shape);
  x.for_each([&](auto... at) { out(at...) += scale * x(at...); });
  return out;
}

TEST(Ops, Add) { check_binary(std::plus()); }
TEST(Ops, Subtract) { check_binary(std::minus()); }
TEST(Ops, Multiply) { check_binary(std::multiplies()); }
TEST(Ops, Divide) { check_binary(std::divides()); }

TEST(Ops, OneTensorAsBothOperands) {
  check_unary([](const Tensor& x) { return x * x; }, [](double x) { return x * x; });
}

TEST(Ops, ArithmeticWithNumbers) {
  check_unary([](const Tensor& x) { return (2.0F - -x * 3.0F + 1.0F) / 4.0F; },
              [](double x) { return (3 + 3 * x) / 4; });
}

TEST(Ops, Sigmoid) {
  check_unary(sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Ops, Clamp) {
  check_unary([](const Tensor& x) { return clamp(x, -1, 2); }, [](double x) { return std::clamp(x, -1.0, 2.0); });
}

TEST(Ops, ClampPassesGradientAtBothEnds) {
  const Tensor x = require_grad(Tensor::from(std::vector{-0.5F, 0.0F, 1.0F, 1.5F}, {4}, tested()));
  backward(sum(clamp(x, 0, 1)));
  EXPECT_EQ(grad(x).to_vector(), (std::vector<float>{0, 1, 1, 0}));
}

TEST(Ops, SumAndMeanOverAxes) {
  const Shape shape{2, 13, 9, 3};
  for (const std::vector<int>& axes : {std::vector{3}, {1, 2, 3}, {0, 2}, {0, 1, 2}}) {
    Shape out = shape;
    for (const int axis : axes) out[axis] = 1;
    const double share = static_cast<double>(out.numel()) / static_cast<double>(shape.numel());
    check_op(
        {{shape, 0, 1}}, [&](const Tensors& in) { return sum(in[0], axes) + mean(in[0], axes) * 8.0F; },
        [&](const Arrays& in) { return naive_sum(in[0], out, 1 + 8 * share); });
  }
}

TEST(Ops, MeanOfMany) {
  check_op(
      {{{1, 131, 173, 3}, 0, 1}}, [](const Tensors& in) { return mean(in[0]); },
      [](const Arrays& in) { return naive_sum(in[0], {}, 1.0 / (131 * 173 * 3)); });
}

TEST(Ops, ShapesThatDoNotBroadcastAreNamed) {
  EXPECT_TRUE(fails_with([] { zeros({2, 3}, tested()) + zeros({4}, tested()); }, {"add", "[2, 3]", "[4]"}));
}

Array naive_matmul(const Array& a, const Array& b) {
  return Array::of(a.shape.with(-1, b.size(3)), [&](int64_t, int64_t batch, int64_t row, int64_t column) {
    double total = 0;
    for (int64_t k = 0; k < a.size(3); ++k) total += a(0, batch, row, k) * b(0, batch, k, column);
    return total;
  });
}

TEST(Ops, Matmul) {
  for (const auto& [a, b] : std::vector<std::pair<Shape, Shape>>{{{5, 7}, {7, 3}},
                                                                 {{131, 2}, {2, 9}},
                                                                 {{1, 4}, {4, 1}},
                                                                 {{3, 1}, {1, 5}},
                                                                 {{2, 3, 5}, {5, 4}},
                                                                 {{3, 4, 5}, {3, 5, 2}}}) {
    check_op(
        {{a}, {b}}, [](const Tensors& in) { return matmul(in[0], in[1]); },
        [](const Arrays& in) { return naive_matmul(in[0], in[1]); });
  }
}

TEST(Ops, MatmulOfTransposedViews) {
  const auto transposed = [](const Array& x) {
    return Array::of({x.size(1), x.size(3), x.size(2)},
                     [&](int64_t, int64_t n, int64_t i, int64_t j) { return x(0, n, j, i); });
  };
  check_op(
      {{{2, 7, 3}}, {{2, 5, 7}}},
      [](const Tensors& in) {
        return matmul(in[0].permute({0, 2, 1}), in[1].permute({0, 2, 1}));
      },
      [&](const Arrays& in) { return naive_matmul(transposed(in[0]), transposed(in[1])); });
}

}  // namespace
}  // namespace kinet::testing
