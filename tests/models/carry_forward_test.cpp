#include <kinet/autograd/ops/image/flow.h>
#include <kinet/tests/support/support.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

std::vector<float> carried_by_search(const std::vector<float>& from, int height, int width) {
  const int cells = width * height;
  const auto place = [&](int cell) { return std::pair<double, double>(cell % width, cell % cells / width); };
  std::vector<float> to(from.size());
  for (int target = 0; target < std::ssize(from) / 2; ++target) {
    double nearest = INFINITY;
    for (int source = target - target % cells, end = source + cells; source < end; ++source) {
      const double x = place(source).first + from[2 * source];
      const double y = place(source).second + from[2 * source + 1];
      const double distance = std::pow(x - place(target).first, 2) + std::pow(y - place(target).second, 2);
      if (!(x > 0 && x < width && y > 0 && y < height && distance < nearest)) continue;
      nearest = distance;
      std::copy_n(&from[2 * source], 2, &to[2 * target]);
    }
  }
  return to;
}

TEST(RpknetModel, CarriesTheNearestCellsFlowAndOfEquallyNearOnesTheFirst) {
  const Shape shape{2, 7, 11, 2};
  for (const bool ties : {false, true}) {
    std::vector<float> flow = random_tensor(shape, 1, -4, 4).to_vector();
    for (float& value : flow) value = ties ? std::round(value) : value;
    flow[20] = NAN;
    flow[41] = INFINITY;
    EXPECT_EQ(carry_forward(Tensor::from(flow, shape, tested())).to_vector(), carried_by_search(flow, 7, 11));
  }
}

}  // namespace
}  // namespace kinet::testing
