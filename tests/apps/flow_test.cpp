#include <kinet/inference/flow_estimator.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/metrics/flow_metrics.h>
#include <kinet/train/run/checkpoint.h>

#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

class FlowCommands : public ::testing::Test {
 protected:
  FlowCommands() {
    write_video(folder / "frames", 3, {70, 65});
    write_weights(folder / "w", "rpknet", find_model("rpknet").make({}, 1)->parameters().state(),
                  {{"norm-groups", "4"}});
  }

  Outcome infer(const Words& rest) const {
    return run(command("infer") + Words{"--weights", folder / "w", "--threads=1"} + rest);
  }
  Outcome infer_pair(const std::string& output, const Words& flags = {}) const {
    return infer(Words{first, last, "-o", folder / output} + flags);
  }

  const TemporaryFolder folder;
  const Path first = folder / "frames/1.png";
  const Path last = folder / "frames/2.png";
};

TEST_F(FlowCommands, InferWritesEachFormatAndPrintsTheSettings) {
  const FlowField right = FlowEstimator(folder / "w", {.threads = 1}).estimate(read_image(first), read_image(last));
  for (const char* name : {"a.flo", "a.pfm", "a.npy"}) {
    EXPECT_TRUE(mentions(infer_pair(name).err, {"rpknet", "iters 12", "norm-groups 4"}));
    EXPECT_EQ(read_flow(folder / name).vectors, right.vectors) << name;
  }
  ASSERT_TRUE(infer_pair("a.png", {"--radius=5"}).succeeded());
  EXPECT_EQ(read_image(folder / "a.png"), colour_flow(right, 5));
  ASSERT_TRUE(infer_pair("a.png", {"--format=kitti"}).succeeded());
  EXPECT_LT(score_flow(read_flow(folder / "a.png"), right).epe, 1.0 / 64);
}

TEST_F(FlowCommands, InferCarriesAFrame) {
  ASSERT_TRUE(infer_pair("a.png", {"--time=0"}).succeeded());
  EXPECT_EQ(read_image(folder / "a.png"), read_image(first));
  ASSERT_TRUE(infer_pair("a.png", {"--time=0.5"}).succeeded());
  EXPECT_NE(read_image(folder / "a.png"), read_image(first));
}

TEST_F(FlowCommands, InferTakesAFolderAndStartsWarm) {
  ASSERT_TRUE(infer({folder / "frames", "-o", folder / "cold"}).succeeded());
  ASSERT_TRUE(infer({folder / "frames", "-o", folder / "warm", "--warm-start"}).succeeded());
  EXPECT_EQ(list_folder(folder / "cold").files, (std::vector{folder / "cold/1.flo", folder / "cold/2.flo"}));
  EXPECT_TRUE(read_file(folder / "cold/1.flo") == read_file(folder / "warm/1.flo"));
  EXPECT_FALSE(read_file(folder / "cold/2.flo") == read_file(folder / "warm/2.flo"));
  EXPECT_TRUE(infer({folder / "frames", "-o", folder / "frames", "--format=png"}).failed(2, {"overwrite the input"}));
}

TEST_F(FlowCommands, TheFastPresetHalvesTheSizeAndYieldsToFlags) {
  EXPECT_TRUE(mentions(infer_pair("a.flo", {"--preset=fast", "--precision=fp32"}).err, {"iters 6", "refine on"}));
  FlowEstimator model(folder / "w", {.threads = 1, .settings = {{"iters", "6"}, {"refine", "on"}}, .scale = 0.5});
  EXPECT_EQ(read_flow(folder / "a.flo").vectors, model.estimate(read_image(first), read_image(last)).vectors);
  const ScopedVariable simulated_if_need_be("KINET_CPU_BF16", "1");
  EXPECT_TRUE(
      mentions(infer_pair("a.flo", {"--preset=fast", "--iters=9", "--device=cpu"}).err, {"iters 9", "in bf16"}));
  EXPECT_TRUE(infer_pair("a.flo", {"--preset=fast", "--scale=1"}).failed(2, {"--scale", "--preset fast"}));
}

TEST_F(FlowCommands, InferRefusesWhatDoesNotApply) {
  for (const char* flag : {"--iters=0", "--corr-mode=fast", "--convention=authors", "--scale=0", "--preset=slow",
                           "--time=0.5", "--format=npy"}) {
    EXPECT_TRUE(infer_pair("a.flo", {flag}).failed(2, {})) << flag;
  }
  EXPECT_TRUE(infer_pair("a.txt").failed(2, {".flo"}));
  EXPECT_FALSE(is_file(folder / "a.flo"));
}

TEST_F(FlowCommands, EvaluateAveragesOverPictures) {
  write_chairs(folder / "set", 2, {40, 33});
  FlowEstimator model(folder / "w");
  double epe = 0;
  for (const std::string name : {folder / "set/data/00001_", folder / "set/data/00002_"}) {
    epe += score_flow(model.estimate(read_image(name + "img1.ppm"), read_image(name + "img2.ppm")),
                      read_flow(name + "flow.flo"))
               .epe /
           2;
  }
  const Words evaluate = command("evaluate") + Words{"--weights", folder / "w", "--data", folder / "set"};
  EXPECT_NEAR(nlohmann::json::parse(run(evaluate + Words{"--json"}).out).at("epe"), epe, 1e-5);
  EXPECT_TRUE(mentions(run(evaluate).out, {"EPE", "Fl-all", "px1", "px3", "px5"}));
}

TEST_F(FlowCommands, ARecipeBringsItsDataAndOptimiserAndTheWeightsTheirSettings) {
  write_chairs(folder / "set", 2, {40, 33});
  const Words flags{"--recipe=chairs", "--root",     "chairs=" + (folder / "set").string(),
                    "--weights",       folder / "w", "--crop=32x32",
                    "--steps=2",       "--out",      folder / "run"};
  const Outcome outcome = run(command("train") + flags);
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err,
                       {"2 pairs (FlyingChairs, 40x33)", "Global batch 8", "0.00025, one-cycle", "norm-groups 4"}));
  EXPECT_EQ(read_checkpoint(folder / "run").settings.clip, 1);
  EXPECT_EQ(read_weights(folder / "run").settings.at("norm-groups"), "4");
  EXPECT_EQ(read_image(folder / "run/preview.png").size(), (Size{96, 32}));
  EXPECT_TRUE(run(command("train") + Words{"--resume", folder / "run", "--norm-groups=8"})
                  .failed(2, {"cannot change --norm-groups"}));
}

TEST_F(FlowCommands, RunningStatisticsSurviveAResumeAndTheLowestErrorIsBest) {
  const Words train = command("train") + Words{"--model=neuflow",     "--crop=32x32",    "--batch-size=4",
                                               "--schedule=constant", "--val=synthetic", "--val-every=2"};
  ASSERT_TRUE(run(train + Words{"--steps=4", "--out", folder / "whole"}).succeeded());
  ASSERT_TRUE(run(train + Words{"--steps=2", "--out", folder / "parts"}).succeeded());
  ASSERT_TRUE(run(command("train") + Words{"--steps=4", "--resume", folder / "parts"}).succeeded());
  EXPECT_TRUE(read_file(folder / "whole/weights.safetensors") == read_file(folder / "parts/weights.safetensors"));
  const std::vector<double> errors = MetricsLog(folder / "whole")["val_epe"];
  EXPECT_NEAR(-read_checkpoint(folder / "whole").state.best_score.value(), std::min(errors.at(0), errors.at(1)), 1e-5);
}

}  // namespace
}  // namespace kinet::testing
