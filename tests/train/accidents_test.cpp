// Ordinary accidents around a run, none of which may lose it.
#include <kinet/runtime.h>
#include <kinet/tests/train/toy_run.h>
#include <kinet/train/run/divergence.h>

#include <atomic>

namespace kinet::testing {
namespace {

namespace fs = std::filesystem;

class Accidents : public ::testing::Test {
 protected:
  Accidents() {
    run.on("cpu");
    run.hooks.notice = [this](const std::string& line) { said += line + "\n"; };
  }

  void after_step(int64_t step, const std::function<void()>& action) {
    run.hooks.progress = [=](const TrainProgress& now) {
      if (now.step == step) action();
    };
  }
  static int64_t saved_step(const Path& path) { return read_checkpoint(path).state.step; }

  ToyRun run;
  std::string said;
};

TEST_F(Accidents, RandomOpsFollowTheSeedTheStepAndTheSampleAlone) {
  const auto weights_after = [](uint64_t seed, const std::function<void(ToyRun&)>& train) {
    ToyRun toy;
    toy.on("cpu").settings.seed = seed;
    toy.filter = [](const Tensor& x) { return dropout(x, 0.5) + 0.1F * randn(x.shape(), x.stream()); };
    train(toy);
    return Tensor::from(toy.weights().back(), {std::ssize(toy.weights().back())});
  };
  const Tensor whole = weights_after(1, [](ToyRun& toy) { toy.start(); });
  EXPECT_EQ(relative_error(weights_after(1,
                                         [](ToyRun& toy) {
                                           int64_t step = 0;
                                           toy.hooks.progress = [&](const TrainProgress& now) { step = now.step; };
                                           toy.hooks.should_stop = [&] { return step == 2; };
                                           toy.start();
                                           step = 0;
                                           toy.resume();
                                         }),
                           whole),
            0);
  EXPECT_LT(relative_error(weights_after(1,
                                         [](ToyRun& toy) {
                                           toy.on("cpu", "", 3).settings.accumulate = 2;
                                           toy.start();
                                         }),
                           whole),
            1e-5);
}

TEST(ScopedGenerators, APieceOfABatchGetsItsOwnPartOfTheNumbers) {
  const auto draw = [](uint64_t seed, int64_t first, int64_t count) {
    const ScopedGenerator scope(Random(seed), first, count);
    return randn({count, 700});
  };
  EXPECT_EQ(draw(1, 2, 3).to_vector(), draw(1, 0, 6).slice(0, 2, 5).to_vector());
  EXPECT_NE(draw(1, 2, 3).to_vector(), draw(2, 2, 3).to_vector());
}

TEST_F(Accidents, ADamagedCheckpointIsNamedAndTheOneBeforeIsUsed) {
  run.settings.save_every = 2;
  run.start();
  const Path file = run.folder() / checkpoint_name;
  const std::string whole = read_file(file);
  const std::string weights = read_file(run.folder() / "weights.safetensors");
  std::string flipped = whole;
  flipped[flipped.size() - 2] ^= 1;
  std::string stepped = whole;
  stepped[stepped.find("\\\"step\\\":5") + 9] = '3';
  for (const std::string& damaged : {flipped, stepped, whole.substr(0, whole.size() / 2), std::string()}) {
    write_file(file, {damaged});
    EXPECT_TRUE(mentions(read_checkpoint(run.folder()).notice, {file, "damaged", "of step 4"}));
  }
  run.resume();
  EXPECT_TRUE(mentions(said, {"damaged"}));
  EXPECT_EQ(saved_step(run.folder()), 5);
  EXPECT_TRUE(read_file(run.folder() / "weights.safetensors") == weights);
  for (const char* name : {checkpoint_name, previous_checkpoint_name}) write_file(run.folder() / name, {flipped});
  EXPECT_TRUE(fails_with([&] { run.resume(); }, {file, previous_checkpoint_name, "checksum"}));
}

TEST_F(Accidents, AMovedRunGoesOnWhereItIsAndLeavesItsSuccessorAlone) {
  const Path moved = run.folder().string() + "-first";
  after_step(2, [&] {
    fs::rename(run.folder(), moved);
    make_folder(run.folder());
  });
  EXPECT_TRUE(fs::equivalent(run.start().folder, moved));
  EXPECT_EQ(saved_step(moved), 5);
  EXPECT_TRUE(MetricsLog(moved).has_each_step_once(5));
  EXPECT_TRUE(fs::is_empty(run.folder()));
}

TEST_F(Accidents, ARemovedRunIsSavedAnewButNotOverAnother) {
  after_step(2, [&] {
    fs::remove_all(run.folder());
    make_folder(run.folder());
    write_file(run.folder() / "metrics.jsonl", {"theirs"});
  });
  EXPECT_EQ(saved_step(run.start().folder), 5);
  EXPECT_TRUE(mentions(said, {"has been removed", run.folder().string() + "-2"}));
  EXPECT_EQ(read_file(run.folder() / "metrics.jsonl"), "theirs");
}

TEST_F(Accidents, ADivergedRunGoesOnAndKeepsAStateFromBeforeTheTrouble) {
  float gain = 1;
  run.filter = [&](const Tensor& x) { return gain * x; };
  run.settings.steps = 30;
  run.settings.clip = 1;
  run.settings.save_every = 1;
  after_step(6, [&] { gain = 1e5; });
  EXPECT_TRUE(run.start().finished);
  EXPECT_TRUE(mentions(said, {"diverged", "checkpoint of step 5", "lower learning rate"}));
  EXPECT_EQ(saved_step(run.folder() / diverged_checkpoint_name), 30);
  EXPECT_EQ(saved_step(run.folder()), 5);
}

TEST_F(Accidents, OneWildLossOnlyPutsOffASave) {
  float gain = 1;
  run.filter = [&](const Tensor& x) { return gain * x; };
  run.settings.steps = 12;
  run.settings.clip = 1;
  run.settings.save_every = 7;
  run.hooks.progress = [&](const TrainProgress& now) { gain = now.step == 6 ? 1e5 : 1; };
  EXPECT_TRUE(run.start().finished);
  EXPECT_EQ(saved_step(run.folder() / previous_checkpoint_name), 8);
}

TEST_F(Accidents, AStopKeepsItsStepsValidationAndSavesBeforeIt) {
  std::atomic<bool> stop = false;
  int64_t saved_while_scoring = 0;

  run.hooks.should_stop = [&] { return stop.load(); };
  run.validation = {{"set", 3, {"score"}, [&](const Model&, int64_t index, const auto&) {
                       stop = true;
                       saved_while_scoring = saved_step(run.folder());
                       return std::vector{static_cast<double>(index)};
                     }}};
  EXPECT_FALSE(run.start().finished);
  EXPECT_EQ(saved_while_scoring, 1);
  EXPECT_EQ(run.log()["val_score"], std::vector{1.0});
  EXPECT_FALSE(read_checkpoint(run.folder()).state.owes_validation);
}

TEST(DivergenceMonitor, WeightsMayGrowSlowlyButNotSuddenly) {
  DivergenceMonitor monitor(0);
  const auto growth = [&](float size, int64_t step) { return monitor.sudden_growth({{"w", full({4}, size)}}, step); };
  EXPECT_EQ(growth(1, 0), 0);
  EXPECT_EQ(growth(20, 1000), 0);
  EXPECT_EQ(growth(100, 1001), 0);
  EXPECT_GT(growth(500, 1002), 20);
}

}  // namespace
}  // namespace kinet::testing
