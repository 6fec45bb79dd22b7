// Jobs that crash for people under PyTorch, on two GPUs. `make test-asan` runs them too.
#include <kinet/autograd/ops.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/train/toy_run.h>

namespace kinet::testing {
namespace {

class GpuJobs : public ::testing::Test {
 protected:
  void SetUp() override {
    if (find_gpus().count < 2) GTEST_SKIP() << "needs two GPUs";
  }

  // Two steps on the GPUs must follow those of as many CPU replicas. Returns the GPUs' log.
  MetricsLog train_both_ways(TrainSettings settings) const {
    settings.crop = Size{32, 32};
    settings.batch_size = 2;
    settings.steps = 2;
    settings.log_every = 1;
    for (const std::string name : {"gpus", "cpu"}) {
      settings.gpus = name == "gpus" ? "2" : "";
      if (name == "cpu") settings.replicas = 2;
      settings.out = folder / name;
      EXPECT_TRUE(train(new_job(settings), place_replicas(settings, {})).finished);
    }
    MetricsLog log(folder / "gpus");
    EXPECT_TRUE(log.follows(MetricsLog(folder / "cpu"), "loss", 1e-4));
    return log;
  }

  const TemporaryFolder folder;
};

TEST_F(GpuJobs, RpknetTrainsOnChairs) {
  write_chairs(folder / "chairs", 4, {48, 40});
  const TrainSettings settings{
      .model = "rpknet", .model_settings = {{"iters", "3"}}, .data = {{"chairs", folder / "chairs"}}};
  EXPECT_TRUE(train_both_ways(settings).has_each_step_once(2));
}

TEST_F(GpuJobs, NeuflowTrainsOnOneMixAndValidatesOnAnother) {
  const Roots roots{{"sintel", folder / "sintel"}, {"homography", folder / "photos"}, {"chairs", folder / "chairs"}};
  write_sintel(roots.at("sintel"), {50, 30});
  write_video(roots.at("homography"), 6, {60, 45});
  write_chairs(roots.at("chairs"), 1, {20, 28});
  const MetricsLog log = train_both_ways({.model = "neuflow",
                                          .data = parse_mix("sintel-train+homography", roots),
                                          .val = parse_mix("sintel-val-clean+chairs", roots),
                                          .lr = 1e-6});
  for (const char* key : {"val_epe/sintel-val-clean", "val_epe/chairs"})
    EXPECT_TRUE(log.follows(MetricsLog(folder / "cpu"), key, 1e-3));
}

TEST_F(GpuJobs, ATransposedViewIsSplattedInATrainingStep) {
  ToyRun run;
  ToyRun alone;
  run.filter = alone.filter = [](const Tensor& x) {
    return splat(x.permute({0, 2, 1, 3}), 0.2F + 0.1F * tanh(x.channels(1, 3)), {}, "avg");
  };
  run.on("auto", "2").start();
  alone.on("cpu").start();
  expect_follows(run, alone, 2);
}

}  // namespace
}  // namespace kinet::testing
