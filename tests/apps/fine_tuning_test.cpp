// From weights and one's own data to scores and files, with no flags beyond the obvious ones.
#include <kinet/data/formats/flow.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/trainer.h>

#include <csignal>

namespace kinet::testing {
namespace {

class FineTuning : public ::testing::Test {
 protected:
  Outcome tune(const std::string& model, const Words& flags) const {
    return run(command("train") +
               Words{"--weights", bundled_weights(model), "--out", out, "--crop=32x32", "--steps=2"} + flags);
  }
  static Outcome evaluate(const Words& flags) { return run(command("evaluate") + flags); }

  const TemporaryFolder folder;
  const Path out = folder / "my run";
};
using FootageFineTuning = FineTuning;

TEST_F(FineTuning, IsGentleScoresTheStartAndNeverKeepsWorse) {
  write_video(folder / "frames", 14, {48, 40});
  const Outcome outcome = tune("ifrnet-s", {"--data", folder / "frames", "--lr=2e-2", "--freeze=encoder"});
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"recipe is fine-tune", "frames: 8 triplets", "frames-held-out: 2 triplets",
                                     "before and is", "has the first weights"}));
  EXPECT_EQ(MetricsLog(out)["step"], (std::vector<double>{0, 1, 2}));
  EXPECT_EQ(MetricsLog(out)["val_psnr"].size(), 2);
  const Weights start = read_weights(bundled_weights());
  const Weights best = read_weights(out / "best.safetensors");
  const Weights last = read_weights(out);
  for (const auto& [name, tensor] : start.state) {
    EXPECT_EQ(best.state.at(name).to_vector(), tensor.to_vector()) << name;
    EXPECT_EQ(last.state.at(name).to_vector() == tensor.to_vector(), name.starts_with("encoder.")) << name;
  }
  EXPECT_EQ(last.settings.at("times"), "middle");
  EXPECT_EQ(last.trained_with, start.trained_with);
  EXPECT_TRUE(run(command("train") + Words{"--resume", out, "--steps=3"}).succeeded());
}

TEST_F(FineTuning, ASmallBatchLeavesTheStatistics) {
  write_chairs(folder / "chairs", 2, {48, 32});
  EXPECT_TRUE(
      tune("neuflow", {"--data", folder / "chairs", "--freeze=nose"}).failed(2, {"no part 'nose'", "backbone"}));
  ASSERT_TRUE(tune("neuflow", {"--data", folder / "chairs", "--matching-loss=off", "--replicas=3"}).succeeded());
  const Weights start = read_weights(bundled_weights("neuflow"));
  int statistics = 0;
  for (const auto& [name, tensor] : read_weights(out).state) {
    if (name.find("running_") == std::string::npos) continue;
    ++statistics;
    EXPECT_EQ(tensor.to_vector(), start.state.at(name).to_vector()) << name;
  }
  EXPECT_GT(statistics, 0);
  EXPECT_TRUE(evaluate({"--data", folder / "chairs"}).failed(1, {"data for optical flow"}));
}

TEST_F(FootageFineTuning, AVideoIsDataWithoutItsCuts) {
  write_video(folder / "a", 10, {48, 40}, 1);
  for (int i = 0; i < 4; ++i) write_image(folder / text("a/", 11 + i, ".png"), Image({48, 40}));
  ASSERT_TRUE(run({"ffmpeg", "-i", folder / "a/%d.png", "-c:v", "ffv1", folder / "clip.mkv"}).succeeded());
  EXPECT_TRUE(mentions(evaluate({"--data", folder / "clip.mkv"}).out, {"8 samples"}));
  EXPECT_TRUE(mentions(tune("ifrnet-s", {"--data", folder / "clip.mkv", "--hold-out=0.3"}).err,
                       {"without 4 at cuts", "held-out: 3 triplets", "before and is"}));
}

TEST_F(FineTuning, TheCommandLineWinsOverTheConfig) {
  write_file(folder / "run.json",
             {R"({"batch_size": 1, "--lr": 1e-3, "epochs": 9, "seed": 7e0, "val": "none", "no-augment": true})"});
  ASSERT_TRUE(tune("ifrnet-s", {"--config", folder / "run.json", "--lr=2e-5"}).succeeded());
  const TrainSettings settings = read_checkpoint(out).settings;
  EXPECT_EQ(std::tuple(settings.batch_size, settings.lr, settings.steps, settings.seed, settings.no_augment),
            std::tuple(1, 2e-5, 2, 7U, true));
  write_file(folder / "run.json", {R"({"learning_rate": 1})"});
  EXPECT_TRUE(tune("ifrnet-s", {"--config", folder / "run.json"}).failed(2, {"run.json", "learning-rate"}));
}

TEST_F(FineTuning, TheAdviceAfterDivergenceWorks) {
  ASSERT_TRUE(tune("ifrnet-s", {"--val=none", "--batch-size=1", "--schedule=constant", "--warmup=0"}).succeeded());
  const Outcome outcome = run(command("train") + Words{"--resume", out, "--steps=6", "--lr=100", "--save-every=1"});
  EXPECT_TRUE(mentions(outcome.err, {"seems to have diverged by step 3", "It goes on"}));
  EXPECT_TRUE(outcome.failed(1, {"non-finite", "checkpoint of step 2", "--resume '" + out.string() + "' --lr 0.0001"}));
  ASSERT_TRUE(run(command("train") + Words{"--resume", out, "--lr=0.0001"}).succeeded());
  EXPECT_LT(MetricsLog(out)["loss"].back(), 1);
}

TEST_F(FineTuning, AResumeWaitsForTheStoppedRunAndNeverGoesBack) {
  Process old(command("train") + small_run(out, 100000) + Words{"--batch-size=1"});
  old.wait_for_step(out, 3);
  const Checkpoint stale = read_checkpoint(out);
  Process next(command("train") + Words{"--resume", out, "--steps=1"});
  old.signal(SIGHUP);
  EXPECT_EQ(old.wait().status, 75);
  EXPECT_TRUE(next.wait().succeeded());
  EXPECT_TRUE(fails_with([&] { train(resumed_job(stale, stale.settings)); }, {"since its checkpoint was read"}));
  EXPECT_GE(read_checkpoint(out).state.step, 3);
}

TEST_F(FineTuning, WeightsLoadUnderAnyPrefixAndConvertForPyTorch) {
  TensorFile wrapped{{{"loss.weight", Tensor::from(std::array{1.0F}, {1})}}};
  for (const auto& [name, tensor] : read_safetensors(bundled_weights()).tensors)
    wrapped.tensors["net.g._orig_mod." + name] = tensor;
  write_safetensors(folder / "wrapped.safetensors", wrapped);
  EXPECT_TRUE(mentions(read_weights(folder / "wrapped.safetensors").notice(), {"loss"}));
  EXPECT_TRUE(fails_with([&] { read_weights(folder / "wrapped.safetensors", "dla"); }, {"weights of ifrnet-s"}));
  ASSERT_TRUE(run(command("convert") + Words{folder / "wrapped.safetensors", "--times=any", "-o", folder / "w.ckpt"})
                  .succeeded());
  EXPECT_EQ(read_weights(folder / "w.ckpt").settings.at("times"), "any");
  EXPECT_TRUE(
      run(command("convert") + Words{folder / "w.ckpt", "-o", folder / "w.onnx"}).failed(2, {"w.onnx", ".pth"}));
  EXPECT_TRUE(
      run(command("train") + Words{"--resume", folder / "w.ckpt"}).failed(1, {"not a checkpoint", "--weights"}));
}

TEST_F(FineTuning, EachSampleHasARowAndOneWithoutValidPixelsDoesNotCount) {
  write_pair(folder / "a.png", folder / "b.png", folder / "known.flo", {48, 32});
  FlowField unknown({48, 32});
  std::fill(unknown.valid.begin(), unknown.valid.end(), 0);
  write_flow(folder / "unknown.flo", unknown);
  write_file(folder / "=1,\"x\".txt", {"a.png b.png known.flo\na.png b.png unknown.flo\n"});
  EXPECT_TRUE(mentions(evaluate({"--model=neuflow", "--data", folder / "=1,\"x\".txt", "--csv", folder / "s.csv"}).out,
                       {": 1 samples"}));
  const std::vector<std::string> rows = read_lines(folder / "s.csv");
  EXPECT_EQ(rows.at(0), "set,sample,epe,flall,px1,px3,px5,wauc");
  EXPECT_TRUE(rows.at(1).starts_with(R"("'=1,""x"".txt",")")) << rows[1];
  EXPECT_TRUE(rows.at(2).ends_with("unknown.flo\",,,,,,")) << rows[2];
}

TEST_F(FineTuning, BackwardFlowMasksAndSubmissions) {
  const Path first = folder / "kitti/testing/image_2/000000_10.png";
  const Path last = folder / "kitti/testing/image_2/000000_11.png";
  write_frames({first, last}, {48, 32});
  ASSERT_TRUE(run(command("infer") + Words{first, last, "--backward", "-o", folder / "back.flo"}).succeeded());
  ASSERT_TRUE(run(command("infer") + Words{last, first, "-o", folder / "swapped.flo"}).succeeded());
  const FlowField back = read_flow(folder / "back.flo");
  EXPECT_EQ(back.vectors, read_flow(folder / "swapped.flo").vectors);
  ASSERT_TRUE(run(command("infer") + Words{first, last, "--occlusion", "-o", folder / "mask.png"}).succeeded());
  EXPECT_EQ(read_image(folder / "mask.png").size(), back.size);

  write_frames({folder / "sintel/test/final/cave/frame_0001.png", folder / "sintel/test/final/cave/frame_0002.png"},
               {48, 32});
  for (const auto& [set, file] : {std::pair{"kitti", "flow/000000_10.png"}, {"sintel", "final/cave/frame_0001.flo"}}) {
    ASSERT_TRUE(evaluate({"--data", folder / set, "--submit", folder / "sent" / set}).succeeded());
    EXPECT_EQ(read_flow(folder / "sent" / set / file).size, back.size);
  }
}

// Pixels 2 and 3 move over pixels 4 and 5, and the last one leaves.
TEST(Occlusion, IsWhereTheTwoFlowsDoNotCancel) {
  FlowField forward({8, 1});
  FlowField backward({8, 1});
  forward.vectors[4] = forward.vectors[6] = forward.vectors[14] = 2;
  backward.vectors[8] = backward.vectors[10] = -2;
  const Image mask = occlusion_mask(forward, backward);
  EXPECT_EQ(std::vector<int>(mask.data(), mask.data() + 8), (std::vector{0, 0, 0, 0, 255, 255, 0, 255}));
}

}  // namespace
}  // namespace kinet::testing
