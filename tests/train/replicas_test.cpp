#include <kinet/autograd/execution/custom_op.h>
#include <kinet/autograd/ops.h>
#include <kinet/tests/train/toy_run.h>
#include <kinet/train/distributed/reducer.h>

#include <atomic>

namespace kinet::testing {
namespace {

struct Split {
  const char* name;
  const char* gpus;
  int replicas;
  int gpus_needed;
};

void PrintTo(const Split& split, std::ostream* out) { *out << split.name; }

class Replicas : public ::testing::TestWithParam<Split> {
 protected:
  void SetUp() override {
    const Split split = GetParam();
    if (find_gpus().count < split.gpus_needed) GTEST_SKIP() << "needs " << split.gpus_needed << " GPUs";
    if (split.gpus_needed > 0) {
      run.on("auto", split.gpus);
    } else {
      run.on("cpu", {}, split.replicas);
    }
    alone.on("cpu");
  }

  ToyRun run;
  ToyRun alone;
};

TEST_P(Replicas, FollowOneCpuReplicaOnAnUnevenSplitWithClipping) {
  run.settings.clip = alone.settings.clip = 0.05;
  run.start();
  alone.start();
  ASSERT_GT(alone.log()["grad_norm"].at(0), 0.05);
  expect_follows(run, alone, GetParam().replicas);
}

TEST_P(Replicas, FollowItWithAccumulation) {
  run.settings.accumulate = 3;
  run.start();
  alone.start();
  expect_follows(run, alone, GetParam().replicas);
}

TEST_P(Replicas, FollowItWithSeveralBuckets) {
  run.wide = alone.wide = true;
  run.settings.steps = alone.settings.steps = 2;
  run.start();
  alone.start();
  expect_follows(run, alone, GetParam().replicas);
}

TEST_P(Replicas, AllEndWithTheMessageOfOneThatThrowsAndResumeOnAnotherNumber) {
  run.settings.save_every = 2;
  std::atomic<int> passes = 0;
  run.before_pass = [&](const NamedTensors&) {
    if (++passes == 4 * GetParam().replicas) throw Error("the planted failure");
  };
  EXPECT_TRUE(fails_with([&] { run.start(); }, {"the planted failure"}));
  EXPECT_EQ(read_checkpoint(run.folder()).state.step, 2);
  run.before_pass = alone.before_pass;
  EXPECT_TRUE(run.on("cpu", {}, 3).resume().finished);
  alone.start();
  expect_follows(run, alone, 3);
}

TEST_P(Replicas, SkipANonFiniteStepTogether) {
  run.mix = alone.mix = Numbers::mix(35, [](int64_t index, float* x) { *x = index == 11 ? NAN : *x; });
  run.settings.skip_nonfinite = alone.settings.skip_nonfinite = 1;
  EXPECT_EQ(run.start().state.skipped_steps, 1);
  alone.start();
  for (const std::vector<float>& weights : run.weights()) {
    EXPECT_EQ(weights, run.weights()[0]);
    EXPECT_NEAR(weights[0], alone.weights()[0][0], 1e-5);
  }
}

// The planted gradient is finite in float32, but a large scale takes it beyond float16.
TEST_P(Replicas, LowerTheLossScaleAndSkipAStepTogetherWhenOneOverflows) {
  if (GetParam().gpus_needed == 0) GTEST_SKIP() << "the CPU has no float16";
  run.settings.precision = "fp16";
  run.settings.steps = 3;
  std::atomic<int> passes = 0;
  run.filter = [&](const Tensor& x) {
    const float factor = ++passes == 2 * GetParam().replicas ? 1e6F : 1;
    return sigmoid(custom_op(
        "planted", {x}, [](const auto& in) { return clone(in[0]); },
        [factor](const CustomContext& context) { return std::vector{factor * context.d_output()}; }));
  };
  EXPECT_EQ(run.start().state.skipped_steps, 0);
  EXPECT_EQ(run.log()["loss_scale"], (std::vector<double>{8192, 4096, 4096}));
  for (const std::vector<float>& weights : run.weights()) EXPECT_EQ(weights, run.weights()[0]);
  EXPECT_EQ(read_checkpoint(run.folder()).optimizer.at("updates").item(), 2);

  alone.settings.steps = 1;
  alone.start();
  EXPECT_NEAR(run.log()["grad_norm"][0], alone.log()["grad_norm"][0], 1e-2 * alone.log()["grad_norm"][0]);
  run.settings.steps = 4;
  run.resume();
  EXPECT_EQ(run.log()["loss_scale"].back(), 4096);
}

TEST_P(Replicas, NameTheSampleOfANonFiniteLossAndSaveNoneOfIt) {
  run.mix = Numbers::mix(35, [](int64_t index, float* x) { *x = index == 11 ? NAN : *x; });
  run.settings.save_every = 1;
  EXPECT_TRUE(fails_with<NonFinite>([&] { run.start(); }, {"step ", "non-finite loss", "number-11.png", "'x'"}));
  const Checkpoint saved = read_checkpoint(run.folder());
  EXPECT_TRUE(run.log().has_each_step_once(saved.state.step));
  for (const auto& [name, tensor] : saved.weights) EXPECT_TRUE(all_finite(tensor)) << name;
}

TEST_P(Replicas, GiveUpOnOneThatHangs) {
  run.settings.timeout = 2;
  run.settings.steps = 100;
  std::atomic<int> passes = 0;
  std::atomic<int> hangs = 0;
  // If the machine is too busy for the others to notice a hang, the next step has a longer one.
  run.before_pass = [&](const NamedTensors&) {
    const int pass = ++passes;
    if (pass > GetParam().replicas && pass % GetParam().replicas == 0)
      std::this_thread::sleep_for(std::chrono::seconds(3 * ++hangs));
  };
  EXPECT_TRUE(fails_with([&] { run.start(); }, {"gave up after waiting 2 s for replica", "the option timeout"}));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Replicas, ::testing::Values(Split{"Two", "", 2, 0}), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpus, Replicas,
                         ::testing::Values(Split{"Two", "2", 2, 2}, Split{"Four", "4", 4, 4},
                                           Split{"TwoAndThree", "2,3", 2, 4}),
                         ::testing::PrintToStringParamName());

// The trainer leaves NCCL out on one GPU, so this is all that a host with one can tell of it.
TEST(Nccl, SumsOverASingleRank) {
  if (!tested().device().is_cuda()) GTEST_SKIP() << "needs a GPU";
  Team team(1, nullptr, 60);
  const std::unique_ptr<Reducer> reducer = make_nccl_reducer(team, 0, tested());
  const Tensor values = full({1000}, 3, tested());
  reducer->broadcast(values);
  reducer->sum(values);
  reducer->join();
  EXPECT_EQ(sum(values).item(), 3000);
}

}  // namespace
}  // namespace kinet::testing
