#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/tests/train/toy_run.h>

#include <atomic>

namespace kinet::testing {
namespace {

TEST(Training, FollowsTheCpuAndLeavesAParameterWithoutGradientAlone) {
  ToyRun run;
  ToyRun cpu;
  run.settings.weight_decay = cpu.settings.weight_decay = 0.1;
  run.start();
  cpu.on("cpu").start();
  expect_follows(run, cpu, 1);
  EXPECT_EQ(read_checkpoint(run.folder()).weights.at("unused").to_vector(),
            seeded_uniform("unused", {9}, {0, 1}, run.settings.seed).to_vector());
}

TEST(Training, StopsWhenAskedAndResumesMidEpoch) {
  ToyRun run;
  ToyRun whole;
  for (ToyRun* each : {&run, &whole}) {
    each->settings.optimizer = "adamw";
    each->settings.lr = 0.01;
    each->settings.steps = 12;
  }
  std::atomic<int64_t> step = 0;
  run.hooks.progress = [&](const TrainProgress& now) { step = now.step; };
  run.hooks.should_stop = [&] { return step >= 7; };
  EXPECT_FALSE(run.start().finished);
  EXPECT_GT(read_checkpoint(run.folder()).state.position.offset, 0);
  run.hooks = {};
  EXPECT_TRUE(run.resume().finished);
  whole.start();
  EXPECT_TRUE(run.log().has_each_step_once(12));
  expect_follows(run, whole, 1);
}

TEST(Training, ScoresAndSavesTheAverageOfTheWeightsAlsoAfterResuming) {
  ToyRun run;
  run.replayable = true;
  run.settings.ema = 0.3;
  run.settings.schedule = "constant";
  const auto first_value = [](const Model& model, int64_t, const auto&) {
    return std::vector<double>{model.parameters().state().at("up").to_vector().front()};
  };
  run.validation = {{.name = "first value", .size = 1, .metrics = {"value"}, .score = first_value}};
  double expected = seeded_uniform("up", {48, 5}, {0, 0.3}, run.settings.seed).to_vector().front();
  for (int step = 1; step <= 4; ++step) {
    run.settings.steps = step;
    step == 1 ? run.start() : run.resume();
    const double trained = read_checkpoint(run.folder()).weights.at("up").to_vector().front();
    expected += (1 - std::min(0.3, (1.0 + step) / (10 + step))) * (trained - expected);
    EXPECT_GT(std::abs(expected - trained), 1e-6);
    EXPECT_NEAR(run.log()["val_value"].back(), expected, 1e-7);
    EXPECT_NEAR(read_tensor_file(run.folder() / "weights.safetensors").tensors.at("up").to_vector().front(), expected,
                1e-7);
  }
  const std::vector<double> scores = run.log()["val_value"];
  EXPECT_NEAR(read_tensor_file(run.folder() / best_weights_name).tensors.at("up").to_vector().front(),
              *std::max_element(scores.begin(), scores.end()), 1e-7);

  ToyRun plain;
  plain.settings.schedule = "constant";
  plain.settings.steps = 4;
  plain.start();
  EXPECT_TRUE(run.log().follows(plain.log(), "loss", 1e-5));
}

TEST(Training, NamesABadSampleAfterSavingOrCountsIt) {
  ToyRun run;
  run.mix = Numbers::mix(35, [](int64_t index, float*) {
    if (index == 11) fail("number-11.png is cut off");
  });
  EXPECT_TRUE(fails_with([&] { run.start(); }, {"number-11.png", "skip_bad"}));
  EXPECT_TRUE(run.log().has_each_step_once(read_checkpoint(run.folder()).state.step));
  run.settings.skip_bad = true;
  EXPECT_EQ(run.resume().state.skipped_samples, 1);
  EXPECT_TRUE(run.log().has_each_step_once(5));
}

TEST(Training, KeepsTheWeightsOfTheBestScore) {
  ToyRun run;
  std::vector<std::vector<float>> seen;
  const auto score = [&](const Model& model, int64_t, const auto&) {
    seen.push_back(model.parameters().state().at("up").to_vector());
    return std::vector{seen.size() == 3 ? 9.0 : 1.0};
  };
  run.validation = {{"quiz", 1, {"mark"}, score}};
  run.start();
  EXPECT_EQ(run.log()["val_mark"], (std::vector<double>{1, 1, 9, 1, 1}));
  EXPECT_EQ(read_safetensors(run.folder() / "best.safetensors").tensors.at("up").to_vector(), seen.at(2));
  EXPECT_EQ(read_safetensors(run.folder() / "weights.safetensors").tensors.at("up").to_vector(), seen.at(4));
}

TEST(Training, NeverOverwritesARun) {
  ToyRun run;
  run.start();
  const std::string before = read_file(run.folder() / checkpoint_name);
  EXPECT_TRUE(fails_with([&] { run.start(); }, {run.folder(), "already holds a run", "resumed_job"}));
  EXPECT_EQ(read_file(run.folder() / checkpoint_name), before);
}

TEST(Training, RefusesABatchSmallerThanItsReplicas) {
  ToyRun run;
  EXPECT_TRUE(fails_with<UsageError>([&] { run.on("cpu", {}, 8).start(); }, {"batch_size = 8"}));
  EXPECT_FALSE(is_folder(run.folder()));
}

}  // namespace
}  // namespace kinet::testing
