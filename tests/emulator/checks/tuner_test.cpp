#include <kinet/autograd/tuner.h>
#include <kinet/core/tuning.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

#include <fstream>

namespace kinet::testing {
namespace {

class Tuner : public ::testing::Test {
 protected:
  using Tensors = std::vector<Tensor>;

  static Stream new_stream(Precision precision = Precision::fp16) {
    return Stream::create(tested().device(), {.precision = precision});
  }

  /// Doubles x by forms that are named for what they do, and returns the one that ran last.
  static std::string doubling(const Tensor& x, const std::vector<std::string>& names) {
    std::string last;
    const auto run = [&](size_t form, const Tensors& in) {
      last = names[form];
      if (last == "missing") fail<Unavailable>("no library");
      for (int i = 0; i < 5 && last == "slow"; ++i) clone(in[0]);
      return Tensors{last == "wrong"    ? 2.5F * in[0]
                     : last == "spoilt" ? NAN * in[0]
                     : last == "plain"  ? clone(in[0] + in[0])
                                        : 2.0F * in[0]};
    };
    const Tensor doubled = run_tuned("doubling", {x}, {names, run})[0];
    EXPECT_EQ(doubled.to_vector(), (x + x).to_vector());
    return last;
  }

  const TemporaryFolder folder;
  const ScopedVariable cache{"KINET_CACHE", (folder / "cache").c_str()};
  const ScopedVariable tuning{"KINET_TUNE", "1"};
  const ScopedVariable caching{"KINET_POOL", "1"};  // Nothing is tuned without the pool.
  const Stream stream = new_stream();
};

TEST_F(Tuner, ASlowFormLosesAndOneThatCannotRunIsNotBlamed) {
  EXPECT_EQ(doubling(full({5}, 3, stream), {"slow", "missing", "quick", "plain"}), "quick");
  EXPECT_EQ(doubling(full({6}, 3, stream), {"slow", "plain"}), "plain");
  EXPECT_EQ(tuning_of(stream).failure(), "");
}

// On the real input, which is zeros, every form would be right.
TEST_F(Tuner, AWrongFormIsDroppedAndNamedAlsoToLaterStreams) {
  EXPECT_EQ(doubling(zeros({5}, stream), {"wrong", "spoilt", "plain"}), "plain");
  const Stream later = new_stream();
  EXPECT_EQ(doubling(zeros({5}, later), {"wrong", "spoilt", "plain"}), "plain");
  EXPECT_TRUE(tuning_of(later).log().empty());
  for (const Stream& each : {stream, later})
    EXPECT_TRUE(mentions(tuning_of(each).failure(), {"doubling of [5]", "'wrong' differs", "0.25", "'plain' is used"}));
}

TEST_F(Tuner, AnotherProcesssChoicesAreTakenUnlessTheyCannotRun) {
  doubling(zeros({1}, stream), {"quick", "plain"});
  std::ofstream(std::filesystem::directory_iterator(folder / "cache/tuning")->path(), std::ios::app)
      << "doubling of [2] in fp16\tslow\t\t\nhalf a li\ndoubling of [3] in fp16\tmissing\t\t\n";
  EXPECT_EQ(doubling(zeros({2}, stream), {"quick", "slow", "plain"}), "slow");
  EXPECT_EQ(doubling(zeros({3}, stream), {"missing", "quick", "plain"}), "quick");
  EXPECT_EQ(tuning_of(stream).log().size(), 2);
}

TEST_F(Tuner, ItWorksWithoutACacheThatItCanWrite) {
  std::ofstream(folder / "file") << "in the way";
  const ScopedVariable blocked("KINET_CACHE", (folder / "file").c_str());
  const Stream own = new_stream();
  for (int call = 0; call < 2; ++call) EXPECT_EQ(doubling(zeros({5}, own), {"slow", "quick", "plain"}), "quick");
  EXPECT_EQ(tuning_of(own).log().size(), 1);
}

TEST_F(Tuner, ItLeavesGradientsAndRandomNumbersAlone) {
  const auto outcome = [](const Stream& on) {
    const ScopedGenerator seeded(Random(1));
    const Tensor weight = require_grad(random_tensor({9, 3, 3, 8}, 2).copy_to(on));
    const Tensor x = require_grad(random_tensor({1, 7, 8, 8}, 1).copy_to(on));
    backward(sum(conv2d(x, weight, {}) + conv2d(x, weight, {})));
    return std::array{grad(weight), grad(x), rand({4}, on)};
  };
  const Stream exact = new_stream(Precision::fp32);
  const auto actual = outcome(exact);
  const auto expected = outcome(Device::cpu());
  for (int i = 0; i < 3; ++i) EXPECT_LT(relative_error(actual.at(i), expected.at(i)), 1e-5) << i;
  EXPECT_EQ(tuning_of(exact).log().size(), 3);
}

TEST_F(Tuner, APlanOfCudnnThatIsWrongOrFailsIsPassedOver) {
  const NoGrad unrecorded;
  const Tensor x = random_tensor({1, 12, 12, 16}, 1).copy_to(Device::cpu());
  const Tensor weight = random_tensor({16, 3, 3, 16}, 2).copy_to(Device::cpu());
  for (const Stream& on : {stream, new_stream(Precision::tf32)}) {
    const emulator::Reconfigured wrong([](emulator::Settings& settings) {
      settings.wrong_above_pixels = 10;
      settings.convolutions_until_refusal = 1;
    });
    EXPECT_LT(relative_error(conv2d(to_activations(x.copy_to(on)), weight.copy_to(on), {}), conv2d(x, weight, {})),
              1e-3);
    EXPECT_TRUE(mentions(tuning_of(on).failure(), {"convolution", "[1, 12, 12, 16]", "cuDNN's plan", "differs"}));
  }
}

TEST_F(Tuner, AFormThatTheDeviceRefusesIsNamedAndAFaultIsReported) {
  const Tensor x = zeros({5}, stream);
  const auto attempt = [&](const char* name, int64_t emulator::Settings::*countdown) {
    std::optional<emulator::Reconfigured> planted;
    const auto fused = [&](const Tensor& in) {
      if (!planted) planted.emplace([&](emulator::Settings& settings) { settings.*countdown = 1; });
      return 2.0F * in;
    };
    return fused_or_composed(
               name, fused, [](const Tensor& in) { return in + in; }, x)
        .to_vector();
  };
  EXPECT_EQ(attempt("refused", &emulator::Settings::launches_until_refusal), std::vector(5, 0.0F));
  EXPECT_TRUE(mentions(tuning_of(stream).failure(), {"'fused' was refused", "'composed' is used"}));
  EXPECT_TRUE(
      fails_with([&] { attempt("faulty", &emulator::Settings::launches_until_fault); }, {"illegal memory access"}));
}

TEST_F(Tuner, OnlyGeforceCardsAreOfferedSumsInHalfAndOnlyForInference) {
  const auto offered = [](int architecture, bool training, DType result) {
    const emulator::Reconfigured card([&](emulator::Settings& settings) { settings.architecture = architecture; });
    const Stream own = new_stream();
    tuning_of(own).start_afresh();
    const Tensor weight = zeros({40, 3, 3, 27}, own);
    conv2d(to_activations(zeros({2, 17, 19, 27}, own)), training ? require_grad(weight) : weight, {}, {1, 1, 1},
           {.type = result});
    EXPECT_EQ(tuning_of(own).failure(), "");
    const std::vector<Trial> trials = tuning_of(own).log().at(0).trials;
    const auto half = std::find_if(trials.begin(), trials.end(),
                                   [](const Trial& trial) { return trial.form.ends_with("half sums"); });
    EXPECT_TRUE(half == trials.end() || half->error < 1e-3);
    return half != trials.end();
  };
  EXPECT_TRUE(offered(120, false, DType::float16));
  EXPECT_FALSE(offered(120, true, DType::float16));
  EXPECT_FALSE(offered(120, false, DType::float32));
  EXPECT_FALSE(offered(90, false, DType::float16));
}

TEST_F(Tuner, EveryFormOfEveryModelAgreesWithItsPlainOne) {
  const NoGrad unrecorded;
  for (const char* name : {"ifrnet-s", "rpknet", "neuflow", "dla"}) {
    const ModelInfo& info = find_model(name);
    info.infer(*info.make(stream, 1), info.example_batch(1, {64, 32}, stream));
  }
  EXPECT_EQ(tuning_of(stream).failure(), "");
  std::string compared;
  for (const TunedWork& tuned : tuning_of(stream).log()) {
    for (const Trial& trial : tuned.trials)
      EXPECT_LT(trial.error.value_or(1), 3e-3) << trial.form << " for " << tuned.work;
    compared += tuned.work;
  }
  EXPECT_TRUE(
      mentions(compared, {"SLK stage", "SLK GRU", "attention", "blend", "correlation", "deformable", "parts of"}));
}

}  // namespace
}  // namespace kinet::testing
