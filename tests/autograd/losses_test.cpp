#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

Array mean_of(const Array& like, const Array::Element& term) {
  double total = 0;
  like.for_each([&](auto... at) { total += term(at...); });
  return Array({}, total / static_cast<double>(like.shape.numel()));
}

Array naive_census(const Array& a, const Array& b, int radius) {
  return mean_of(a, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
    double total = 0;
    if (y < radius || x < radius || y >= a.size(1) - radius || x >= a.size(2) - radius) return total;
    for (int64_t i = y - radius; i <= y + radius; ++i) {
      for (int64_t j = x - radius; j <= x + radius; ++j) {
        const auto squashed = [&](const Array& image) {
          const double step = image(n, i, j, c) - image(n, y, x, c);
          return step / std::sqrt(0.81 + step * step);
        };
        const double gap = std::pow(squashed(a) - squashed(b), 2);
        total += gap / (0.1 + gap);
      }
    }
    return total / std::pow(2 * radius + 1, 2);
  });
}

TEST(Ops, CharbonnierLoss) {
  const Shape shape{2, 23, 31, 3};
  check_op(
      {{shape}, {shape}}, [](const Tensors& in) { return charbonnier_loss(in[0], in[1]); },
      [](const Arrays& in) {
        return mean_of(in[0], [&](auto... at) { return std::hypot(in[0](at...) - in[1](at...), 1e-3); });
      });
}

TEST(Ops, CensusLoss) {
  for (const auto& entry : std::vector<std::pair<Shape, int>>{
           {{2, 9, 11, 1}, 3}, {{1, 5, 7, 19}, 1}, {{1, 7, 7, 2}, 3}, {{1, 2, 5, 3}, 1}}) {
    check_op(
        {{entry.first}, {entry.first}}, [&](const Tensors& in) { return census_loss(in[0], in[1], entry.second); },
        [&](const Arrays& in) { return naive_census(in[0], in[1], entry.second); });
  }
}

TEST(Ops, DistillationLoss) {
  const Shape shape{3, 5, 7, 4};
  check_op(
      {{shape, -3, 3}, {shape, -3, 3, true}, {shape, -3, 3, true}, {{3}, 0, 1, true}},
      [](const Tensors& in) { return distillation_loss(in[0], in[1], in[2], in[3]); },
      [](const Arrays& in) {
        return mean_of(in[0], [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          const auto miss = [&](int input, int64_t channel) {
            return in[input](n, y, x, channel) - in[1](n, y, x, channel);
          };
          const double power = std::exp(-0.3 * std::hypot(miss(2, c / 2 * 2), miss(2, c / 2 * 2 + 1)));
          const double epsilon = std::pow(10, (1 - 10 * power) / 3);
          return in[3](0, 0, 0, n) * std::pow(std::pow(miss(0, c), 2) + epsilon * epsilon, power / 2);
        });
      });
}

}  // namespace
}  // namespace kinet::testing
