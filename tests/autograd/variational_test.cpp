#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/variational.h>
#include <kinet/layers/parameters.h>
#include <kinet/tests/support/support.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

constexpr RefinementEffort usual_effort{.levels = 3, .warps = 3, .finest_warps = 2, .sweeps = 6};

// Waves in three directions, moved by (dx, dy) and made brighter by `light`.
Tensor waves(Size size, double dx, double dy, double light = 0) {
  std::vector<float> values;
  for (int i = 0; i < 3 * size.width * size.height; ++i) {
    const int row = i / 3 / size.width;
    const double x = i / 3 % size.width - dx;
    const double y = row - dy;
    const double sum = std::sin(0.3 * x + i % 3) + std::sin(0.25 * y - i % 3) + std::sin(0.5 * x + 0.6 * y);
    values.push_back(static_cast<float>(0.45 + light + 0.12 * sum));
  }
  return Tensor::from(values, {1, size.height, size.width, 3});
}

Tensor even_flow(Size size, float dx, float dy) {
  return concat({full({1, size.height, size.width, 1}, dx), full({1, size.height, size.width, 1}, dy)});
}

TEST(RefinedFlow, ReachesTheTrueMotionFromTwoPixelsAwayAlsoInOtherLight) {
  const Size size{45, 38};
  for (const double light : {0.0, 0.08}) {
    const Tensor flow =
        refine_flow(waves(size, 0, 0), waves(size, 2.3, -1.4, light), even_flow(size, 0.8F, 0), usual_effort);
    EXPECT_LT(mean(abs(flow - even_flow(size, 2.3F, -1.4F))).item(), 0.08) << light;
  }
}

TEST(RefinedFlow, LeavesAloneWhatTheFramesDoNotTell) {
  for (const Size size : {Size{1, 1}, {1, 7}, {20, 17}}) {
    const Tensor grey = full({1, size.height, size.width, 3}, 0.5F);
    const Tensor far = even_flow(size, 300, -200);
    EXPECT_LT(relative_error(refine_flow(grey, grey, even_flow(size, 3, 1), usual_effort), even_flow(size, 3, 1)), 1e-3)
        << size;
    EXPECT_LT(relative_error(refine_flow(waves(size, 0, 0), grey, far, usual_effort), far), 1e-5) << size;
  }
}

// Sharp edges are where a wrong model of the warp feeds on the flow's own noise.
TEST(RefinedFlow, KeepsItsNoiseSmallBetweenTwoCopiesOfAPicture) {
  const Tensor blotches = resize(seeded_uniform("blotches", {1, 12, 12, 3}, {0, 1}, 0), {.size = {72, 72}});
  const Tensor picture = clamp(blotches, 0, 1);
  const Tensor noise = seeded_uniform("noise", {1, 72, 72, 2}, {0, 0.1}, 0);
  const std::vector<float> left = abs(refine_flow(picture, picture, noise, usual_effort)).to_vector();
  EXPECT_LT(*std::max_element(left.begin(), left.end()), 0.25);
}

// An overflow in the network must still be noticed.
TEST(RefinedFlow, KeepsWhatIsNotFinite) {
  const Size size{20, 17};
  for (const float bad : {NAN, INFINITY}) {
    const Tensor flow = even_flow(size, 0, 0);
    fill(flow.select(1, 3).select(1, 4), bad);
    EXPECT_FALSE(std::isfinite(sum(refine_flow(waves(size, 0, 0), waves(size, 1, 0), flow, usual_effort)).item()));
  }
}

TEST(Ops, RefineFlowTreatsEachPairAsTheCpuDoesAlone) {
  constexpr RefinementEffort effort{.levels = 2, .warps = 1, .finest_warps = 1, .sweeps = 1};
  const Size size{19, 16};
  const Tensor first = waves(size, 0, 0);
  const Tensor last = waves(size, 0.6, 0.3);
  const Tensor flow = even_flow(size, 0.2F, 0.1F);
  const auto both = [](const Tensor& a, const Tensor& b) { return concat({a, b}, 0).copy_to(tested()); };
  const Tensor made = refine_flow(both(first, last), both(last, first), both(flow, -flow), effort);
  EXPECT_LT(relative_error(made, both(refine_flow(first, last, flow, effort), refine_flow(last, first, -flow, effort))),
            1e-4);
}

}  // namespace
}  // namespace kinet::testing
