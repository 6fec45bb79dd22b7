#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/run/checkpoint.h>

#include <numeric>

namespace kinet::testing {
namespace {

TEST(TrainCommand, LowersTheLossFromScratch) {
  const TemporaryFolder folder;
  const Words flags{"--batch-size=8", "--lr=1e-3", "--warmup=10", "--clip=1", "--val=synthetic", "--val-every=50"};
  const Outcome outcome = run(command("train") + small_run(folder.path(), 200) + flags);
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"synthetic scenes", "the CPU", "Global batch 8", "200 steps", "data wait"}));
  const MetricsLog log(folder.path());
  ASSERT_TRUE(log.has_each_step_once(200));
  const std::vector<double> loss = log["loss"];
  EXPECT_LT(std::reduce(loss.end() - 20, loss.end()), 0.9 * std::reduce(loss.begin(), loss.begin() + 20));
  EXPECT_GT(log["val_psnr"].back(), log["val_psnr"].front());
  for (const char* name : {"weights.safetensors", "best.safetensors", "preview.png"})
    EXPECT_TRUE(is_file(folder / name));
}

TEST(TrainCommand, AFirstRunHasARecipeOfItsOwnAndShowsItsBaseline) {
  for (const auto& [model, baseline] : {std::pair{"ifrnet-s", "(a cross-fade has psnr "},
                                        {"rpknet", "(zero flow has epe "},
                                        {"neuflow", "(zero flow has epe "},
                                        {"neuflow2", "(zero flow has epe "}}) {
    const TemporaryFolder folder;
    const Words train =
        command("train") + Words{"--model", model, "--crop=32x32", "--steps=1", "--val-every=1", "--device=cpu"};
    const Outcome first = run(train + Words{"--out", folder / "first"});
    ASSERT_TRUE(first.succeeded());
    EXPECT_TRUE(mentions(first.err, {"The recipe is synthetic", baseline}));
    if (std::string_view(model) != "ifrnet-s") continue;
    EXPECT_TRUE(
        mentions(run(train + Words{"--out", folder / "named", "--data=synthetic"}).err, {"The recipe is vimeo"}));
  }
}

TEST(TrainCommand, GivesTheSameWeightsOnAMixWithOneWorkerOrNinetySix) {
  const TemporaryFolder folder;
  write_vimeo(folder / "vimeo", 5, 1, {64, 48});
  write_video(folder / "mine", 5, {40, 24});
  const Words data{"--data=vimeo+3*mine", "--root", "vimeo=" + (folder / "vimeo").string(),
                   "--batch-size=4",      "--root", "mine=" + (folder / "mine").string()};
  for (const char* workers : {"1", "96"}) {
    const Outcome outcome = run(command("train") + small_run(folder / workers, 8) + data + Words{"--workers", workers});
    ASSERT_TRUE(outcome.succeeded());
    EXPECT_TRUE(mentions(outcome.err, {"5 triplets (Vimeo90K, 64x48)", "mine: 3 triplets", "3 times an epoch"}));
  }
  EXPECT_TRUE(read_file(folder / "1/weights.safetensors") == read_file(folder / "96/weights.safetensors"));
}

TEST(TrainCommand, ResumesWithItsSettingsUnlessGivenAnewButWeightsOnlyInitialise) {
  const TemporaryFolder folder;
  ASSERT_TRUE(run(command("train") + small_run(folder / "a", 2) + Words{"--batch-size=2", "--threads=1"}).succeeded());
  const Words resume = command("train") + Words{"--resume", folder / "a"};
  EXPECT_TRUE(run(resume + Words{"--model=ifrnet"}).failed(2, {"cannot change --model"}));
  ASSERT_TRUE(run(resume + Words{"--steps=4", "--replicas=2"}).succeeded());
  EXPECT_TRUE(MetricsLog(folder / "a").has_each_step_once(4));
  EXPECT_EQ(read_checkpoint(folder / "a").settings.threads, 1);

  ASSERT_TRUE(run(command("train") + small_run(folder / "b", 1) + Words{"--batch-size=2", "--weights", folder / "a"})
                  .succeeded());
  EXPECT_EQ(MetricsLog(folder / "b")["step"], (std::vector<double>{0, 1}));
  EXPECT_NE(MetricsLog(folder / "b")["loss"][0], MetricsLog(folder / "a")["loss"][0]);
}

TEST(TrainCommand, RefusesWhatCannotWorkBeforeMakingAFolder) {
  const TemporaryFolder folder;
  const Words train = command("train") + small_run(folder / "run", 1);
  EXPECT_TRUE(run(train + Words{"--gpus", "4"}).failed(1, {"--gpus 4", "Run this instead", "--steps 1 --device cpu"}));
  EXPECT_TRUE(run(train + Words{"--data", folder / "absent"}).failed(1, {folder / "absent"}));
  for (const char* flag : {"--gpus=0", "--gpus=1,1", "--batch-size=0", "--lr=-1", "--crop=8x8", "--optimizer=lion"}) {
    EXPECT_TRUE(run(train + Words{flag}).failed(2, {})) << flag;
  }
  EXPECT_FALSE(is_folder(folder / "run"));
}

TEST(TrainCommand, StartsOnAListOfAMillionSamples) {
  const TemporaryFolder folder;
  write_video(folder.path(), 3, {32, 32});
  std::string list;
  for (int i = 0; i < 1000000; ++i) list += "1.png 2.png 3.png\n";
  write_file(folder / "list.txt", {list});
  const Outcome outcome = run(command("train") + small_run(folder / "run", 1) + Words{"--data", folder / "list.txt"});
  EXPECT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"1000000 triplets"}));
}

TEST(EmulatedTrain, GivesTheCommandForTheGpusThatAreThere) {
  const Outcome outcome = run(emulated_command("train") + Words{"--gpus", "8", "--model", "ifrnet"});
  EXPECT_TRUE(outcome.failed(1, {"has 4 GPUs", "train --model ifrnet --gpus 4"}));
}

TEST(EmulatedTrain, ResumesInThePrecisionThatItHadAndSaysWhatItReplayed) {
  const TemporaryFolder folder;
  const Words train = Words{"env", "KINET_EMULATED_ARCH=90", "KINET_EMULATED_DRY_RUN=1"} + emulated_command("train");
  const Words flags{"--batch-size=1", "--preview-every=0"};
  EXPECT_TRUE(
      mentions(run(train + small_run(folder / "gpu", 4) + flags).err, {", in tf32, ", "Replayed 2 of 4 steps"}));
  EXPECT_EQ(read_checkpoint(folder / "gpu").settings.precision, "tf32");

  ASSERT_TRUE(run(command("train") + small_run(folder / "cpu", 1) + flags).succeeded());
  const Words resume = train + Words{"--resume", folder / "cpu"};
  EXPECT_TRUE(
      mentions(run(resume + Words{"--steps=4", "--no-graphs"}).err, {"on cuda:0", ", in fp32, ", "Replayed 0 of 3"}));
  EXPECT_TRUE(mentions(run(resume + Words{"--steps=5", "--precision=fp16"}).err, {", in fp16, "}));
  EXPECT_EQ(MetricsLog(folder / "cpu")["loss_scale"].size(), 1);
}

TEST(EmulatedTrain, NamesTheFlagThatHelpsWhenMemoryRunsOut) {
  const TemporaryFolder folder;
  const Words words = Words{"env", "KINET_EMULATED_MEMORY_MB=100"} + emulated_command("train");
  EXPECT_TRUE(
      run(words + small_run(folder.path(), 1) + Words{"--crop=224x224"}).failed(1, {"free of", "--accumulate"}));
}

}  // namespace
}  // namespace kinet::testing
