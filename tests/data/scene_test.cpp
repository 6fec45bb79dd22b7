#include <kinet/autograd/ops.h>
#include <kinet/data/synthetic/figure.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/tests/support/support.h>

#include <kinet/data/synthetic/collage_layer.h>
#include <algorithm>

namespace kinet::testing {
namespace {

double median_difference(const Tensor& a, const Tensor& b) {
  std::vector<float> errors = (a - b).to_vector();
  for (float& error : errors) error = std::abs(error);
  std::sort(errors.begin(), errors.end());
  return errors[errors.size() / 2];
}

TEST(Scenes, TheFlowCarriesOneFrameOntoAnother) {
  double warped = 0;
  double unmoved = 0;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Scene scene({96, 80}, Random(seed), 8);
    const Tensor middle = to_tensor(scene.draw(0.25F));
    const Tensor last = to_tensor(scene.draw(1));
    warped += median_difference(warp(last, Tensor::from(scene.flow(0.25F, 1).vectors, {1, 80, 96, 2})), middle);
    unmoved += median_difference(last, middle);
  }
  EXPECT_LT(warped / 10, 1.0 / 255);
  EXPECT_LT(warped, unmoved / 5);
}

TEST(Scenes, ACollagesFlowCarriesOneFrameOntoAnother) {
  const auto make = scene_maker({"synthetic", {}, {"collage"}}, true, {96, 80});
  double warped = 0;
  double unmoved = 0;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const std::unique_ptr<Animation> scene = make(0, Random(seed));
    const Tensor early = to_tensor(scene->draw(0.1F));
    const Tensor late = to_tensor(scene->draw(0.9F));
    warped += median_difference(warp(late, Tensor::from(scene->flow(0.1F, 0.9F).vectors, {1, 80, 96, 2})), early);
    unmoved += median_difference(late, early);
    EXPECT_TRUE(scene->draw(0) == make(1, Random(seed))->draw(0));
  }
  EXPECT_LT(warped, unmoved / 3);
}

TEST(Scenes, AnUnknownOptionIsRefused) {
  EXPECT_TRUE(fails_with(
      [] {
        scene_maker({"synthetic", {}, {"collage", "rigid"}}, true, {64, 48});
      },
      {"no option 'rigid'"}));
}

TEST(Scenes, CollagesOfPhotographsHaveExactFlowAndSomeHaveNone) {
  const TemporaryFolder folder;
  const DataSource source{"photos", folder.path(), {"collage"}};
  EXPECT_TRUE(fails_with([&] { scene_maker(source, true, {64, 48}); }, {folder.path(), "no pictures"}));
  write_image(folder / "large.png", Scene({150, 90}, Random(1), 1).draw(0));
  write_image(folder / "tiny.png", Image({1, 1}, 1, 16));
  const auto make = scene_maker(source, true, {64, 48}, Purpose::flow);
  double warped = 0;
  double unmoved = 0;
  int still = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const std::unique_ptr<Animation> scene = make(0, Random(seed));
    const Tensor flow = Tensor::from(scene->flow(0.1F, 0.9F).vectors, {1, 48, 64, 2});
    still += sum(abs(flow)).item() == 0 ? 1 : 0;
    if (KINET_SANITIZED != 0 && seed >= 6) continue;  // Drawing is slow under a sanitizer.
    const Tensor early = to_tensor(scene->draw(0.1F));
    const Tensor late = to_tensor(scene->draw(0.9F));
    warped += median_difference(warp(late, flow), early);
    unmoved += median_difference(late, early);
  }
  EXPECT_LT(warped, unmoved / 3);
  EXPECT_GT(still, 0);
  EXPECT_LT(still, 15);
}

TEST(Scenes, AFigureHoldsTogetherAndHasExactFlow) {
  const Size size{96, 96};
  Swatches swatches(Random(1), {});
  for (uint64_t seed = 0; seed < 6; ++seed) {
    Random random(seed);
    CollageLayer ink(random, swatches, Eigen::Array4f::Ones(), Purpose::frames);
    ink.colour.setOnes();
    ink.contrast.setZero();
    const std::vector<CollageLayer> parts = Figure(random, 60).layers({ink, ink, ink}, {48, 48}, {});
    const auto outline_at = [&](float time) {
      std::vector<Eigen::Array4f> canvas(size_t{96} * 96, Eigen::Array4f::Zero());
      for (const CollageLayer& part : parts) part.paint(size, time, canvas);
      return Tensor::from({canvas[0].data(), 4 * canvas.size()}, {1, 96, 96, 4}).channels(0, 1);
    };
    FlowField flow(size);
    for (const CollageLayer& part : parts) part.write_flow(0.5F, 1, flow);
    const Tensor body = outline_at(0.5F);
    const Tensor moved = warp(outline_at(1), Tensor::from(flow.vectors, {1, 96, 96, 2}));
    EXPECT_GT(sum(body * moved).item(), 0.9 * sum(body * body).item()) << seed;
    // From the head to the hips, no row is empty.
    const std::vector<float> rows = sum(body, {2}).to_vector();
    EXPECT_GT(*std::min_element(rows.begin() + 24, rows.begin() + 52), 1) << seed;
  }
}

// The camera moves along the line to the focus, so every point flees from that, and nearer points flee faster.
TEST(Scenes, APlaneThatIsApproachedHasPerspective) {
  const Eigen::Vector2f focus(-30, 10);
  const Eigen::Vector2f slope(0, 0.002F);
  const Drift drift = Drift::approached(focus, 0.05F - slope.dot(focus), slope);
  for (const float below : {0.0F, 50.0F}) {
    const Eigen::Vector2f away(40, below);
    const Eigen::Vector2f velocity = (drift.place(focus + away, 0.01F) - drift.place(focus + away, -0.01F)) / 0.02F;
    EXPECT_LT((velocity - (0.05F + 0.002F * below) * away).norm(), 0.01F) << below;
  }
}

TEST(Scenes, DependOnTheirSeedAlone) {
  const auto draw = [](uint64_t seed) { return Scene({33, 17}, Random(seed), 4).draw(0.5F); };
  EXPECT_TRUE(draw(1) == draw(1));
  EXPECT_FALSE(draw(1) == draw(2));
}

TEST(Scenes, BoxesMoveWithTheFrontShapesFlow) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Scene scene({128, 128}, Random(seed), 8);
    const Box before = scene.boxes(0).back();
    const Box after = scene.boxes(1).back();
    const Box now = scene.boxes(0.5F).back();
    const int x = std::clamp(static_cast<int>((now.left + now.right) / 2), 0, 127);
    const int y = std::clamp(static_cast<int>((now.top + now.bottom) / 2), 0, 127);
    const FlowField flow = scene.flow(0.5F, 1);
    // The shape also turns and stretches, by up to a quarter of the motion.
    EXPECT_NEAR(2 * flow.vectors[size_t{2} * (y * 128 + x)],
                (after.left + after.right - before.left - before.right) / 2, 2);
    EXPECT_NEAR(2 * flow.vectors[size_t{2} * (y * 128 + x) + 1],
                (after.top + after.bottom - before.top - before.bottom) / 2, 2);
  }
}

}  // namespace
}  // namespace kinet::testing
