#include <kinet/autograd/ops.h>
#include <kinet/models/catalogue.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/recipes/short_run_losses.h>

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

TEST(PlainLoss, CountsEachLevelInPixelsOfTheFullSize) {
  const ModelInfo& info = find_model("ifrnet-s");
  const std::unique_ptr<Model> model = info.make(tested(), 1, {{"plain-loss", "0.01"}});
  NamedTensors state = model->parameters().state();
  for (auto& entry : state) fill(entry.second, 0);  // So every flow is zero.
  model->parameters().load(state);
  NamedTensors batch = info.example_batch(2, {16, 16}, tested());
  fill(batch.at("flow"), 3);
  const NoGrad unrecorded;
  const Losses losses = training_loss(*model, batch);
  EXPECT_NEAR(losses.terms.at("flow").item(), 0.01 * 4 * 3, 1e-5);
  EXPECT_FLOAT_EQ(losses.total.item(), losses.terms.at("flow").item() + losses.terms.at("charbonnier").item());
  batch["has_flow"] = Tensor::from(std::vector<float>{1, 0}, {2}, tested());
  EXPECT_NEAR(training_loss(*model, batch).terms.at("flow").item(), 0.01 * 4 * 3 / 2, 1e-4);
  model->configure(info.resolve({{"plain-loss", "coarse"}}));
  EXPECT_NEAR(training_loss(*model, batch).total.item(), 0.01 * 2 * 3 / 2, 1e-4);
  batch.erase("flow");
  EXPECT_TRUE(fails_with<UsageError>([&] { training_loss(*model, batch); }, {"flow labels"}));
}

}  // namespace
}  // namespace kinet::testing
