#include <kinet/autograd/ops.h>
#include <kinet/data/synthetic/animation.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/kinet.h>
#include <kinet/models/interpolation_model.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/job.h>
#include <kinet/train/metrics/flow_metrics.h>
#include <kinet/train/metrics/image_metrics.h>

namespace kinet::testing {
namespace {

TEST(BundledWeights, AreSmallAndKnowAnyTime) {
  EXPECT_LT(std::filesystem::file_size(bundled_weights()), 6000000);
  EXPECT_EQ(read_weights(bundled_weights(), "ifrnet-s").settings.at("times"), "any");
  EXPECT_LT(std::filesystem::file_size(bundled_weights("neuflow")), 8000000);
  EXPECT_LT(std::filesystem::file_size(bundled_weights("rpknet")), 6000000);
}

// The scenes are not of the kind that they learned from.
TEST(BundledWeights, BeatBlendingByFarAtEveryTime) {
  const Interpolator model(bundled_weights());
  const auto make = scene_maker({"synthetic"}, false, {160, 128});
  for (const float time : {0.125F, 0.25F, 0.5F, 0.75F}) {
    double gain = 0;
    for (int index = 0; index < 4; ++index) {
      const std::unique_ptr<Animation> scene = make(index, Random(0));
      const Image first = scene->draw(0);
      const Image last = scene->draw(1);
      const Tensor truth = to_tensor(scene->draw(time));
      gain += psnr(to_tensor(model.interpolate(first, last, time)), truth) -
              psnr((1 - time) * to_tensor(first) + time * to_tensor(last), truth);
    }
    EXPECT_GT(gain / 4, 6) << time;
  }
}

TEST(BundledWeights, FindMostOfTheFlowAtAnySize) {
  for (const auto& [name, size, share] : {std::tuple{"neuflow", Size{160, 128}, 0.4},
                                          {"neuflow", {640, 360}, 0.4},
                                          {"rpknet", {160, 128}, 0.2},
                                          {"rpknet", {400, 224}, 0.2}}) {
    FlowEstimator model(bundled_weights(name));
    const auto make = scene_maker({"synthetic"}, false, size);
    double error = 0;
    double motion = 0;
    for (int index = 0; index < 3; ++index) {
      const std::unique_ptr<Animation> scene = make(index, Random(0));
      const FlowField truth = scene->flow(0, 1);
      error += score_flow(model.estimate(scene->draw(0), scene->draw(1)), truth).epe;
      motion += score_flow(FlowField(size), truth).epe;
    }
    EXPECT_LT(error, share * motion) << name << " at " << size;
  }
}

TEST(BundledWeights, FindNoFlowBetweenIdenticalFrames) {
  FlowEstimator model(bundled_weights("rpknet"));
  const Size size{150, 100};
  for (const DataSource& source : {DataSource{"synthetic"}, {"synthetic", {}, {"collage"}}}) {
    const Image frame = scene_maker(source, false, size)(0, Random(0))->draw(0);
    EXPECT_LT(score_flow(model.estimate(frame, frame), FlowField(size)).epe, 0.02);
  }
}

TEST(BundledWeights, TheRefinementHelpsAndASequenceGetsItToo) {
  const Size size{128, 96};
  const std::unique_ptr<Animation> scene = scene_maker({"synthetic"}, false, size)(0, Random(0));
  const Image first = scene->draw(0);
  const Image last = scene->draw(1);
  FlowEstimator refining(bundled_weights("rpknet"));
  const FlowField refined = refining.estimate(first, last);
  const FlowField raw =
      FlowEstimator(bundled_weights("rpknet"), {.settings = {{"refine", "off"}}}).estimate(first, last);
  EXPECT_LT(score_flow(refined, scene->flow(0, 1)).epe, 0.9 * score_flow(raw, scene->flow(0, 1)).epe);
  refining.next(first);
  EXPECT_TRUE(refining.next(last).value_or(raw).vectors == refined.vectors);
}

TEST(BundledWeights, TheirRecipeStartsWithAMaskThatFollowsTheTime) {
  const TrainingJob job = new_job({.model = "ifrnet-s", .recipe = "bundled-1"});
  EXPECT_TRUE(mentions(join(job.summary, "\n"), {"synthetic-collage:", "synthetic-collage-test", "muon"}));
  const std::unique_ptr<Model> model = job.model.make({}, std::nullopt);
  model->parameters().load(job.weights);
  const NoGrad unrecorded;
  const Tensor grey = full({1, 32, 32, 3}, 0.5F);
  for (const float time : {0.25F, 0.5F, 0.75F}) {
    const Tensor mask = model->as_interpolation_model().interpolate(grey, grey, full({1}, time)).mask;
    EXPECT_NEAR(mean(mask).item(), 1 - time, 0.03);
  }
  EXPECT_EQ(new_job({.model = "ifrnet-s", .recipe = "bundled-1", .optimizer = "sgd"}).optimizer.kind,
            OptimizerKind::sgd);
}

}  // namespace
}  // namespace kinet::testing
