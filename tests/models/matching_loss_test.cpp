#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/recipes/losses.h>

namespace kinet::testing {
namespace {

Tensor one_vector(float x, float y) { return Tensor::from(std::vector<float>{x, y}, {1, 1, 1, 2}); }

TEST(MatchingLoss, OfAWindowIsItsDistanceFromTheBilinearWeights) {
  std::vector<float> scores(9, -30);
  scores[5] = 0;  // One cell to the right.
  const Tensor sharp = Tensor::from(scores, {1, 1, 1, 9});
  EXPECT_NEAR(local_mismatch(sharp, 1, one_vector(1, 0)).item(), 0, 1e-4);
  EXPECT_NEAR(local_mismatch(sharp, 1, one_vector(0, 1)).item(), 1, 1e-4);
  EXPECT_NEAR(local_mismatch(sharp, 1, one_vector(0.25, 0)).item(), 0.5, 1e-4);
  EXPECT_NEAR(local_mismatch(0 * sharp, 1, one_vector(-1, -1)).item(), 2.0 / 3, 1e-4);
  EXPECT_NEAR(local_mismatch(sharp, 1, one_vector(5, 0)).item(), 1, 1e-4);
}

TEST(MatchingLoss, OfAllCellsFollowsTheFlow) {
  const Tensor swapped = Tensor::from(std::vector<float>{9, 0, 0, 9, 0, 9, 9, 0}, {2, 1, 2, 2});
  const Tensor flow = Tensor::from(std::vector<float>{1, 0, -1, 0}, {1, 1, 2, 2});
  EXPECT_NEAR(global_mismatch(swapped, flow).item(), 0, 1e-4);
  EXPECT_NEAR(global_mismatch(swapped, 0 * flow).item(), 0.5, 1e-4);
  EXPECT_NEAR(global_mismatch(swapped, -flow).item(), 1.5, 1e-4);
}

}  // namespace
}  // namespace kinet::testing
