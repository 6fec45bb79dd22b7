// Programs that register their own parts: the examples raft and tiny, and this one.
#include <kinet/inference/weights/weights.h>
#include <kinet/registry.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>

#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

Words example(const std::string& name) { return {"env", "CUDA_VISIBLE_DEVICES=", KINET_EXAMPLES_DIR "/" + name}; }

double score_of(const Words& evaluate, const char* metric) {
  const Outcome outcome = run(evaluate + Words{"--json"});
  EXPECT_TRUE(outcome.succeeded());
  return nlohmann::json::parse(outcome.out).at(metric).get<double>();
}

class OwnProgram : public ::testing::Test {
 protected:
  OwnProgram() { write_chairs(chairs, 4, {72, 64}); }

  Words raft_run(const std::string& out, int steps) const {
    return {"train",
            "--model=RAFT_Small",
            "--data",
            chairs,
            "--crop=32x24",
            "--batch-size=2",
            "--iters=2",
            "--out",
            folder / out,
            "--steps",
            text(steps),
            "--log-every=1",
            "--precision=fp32",
            "--ema=0.5",
            "--schedule=constant",
            "--warmup=0",
            "--threads=2"};
  }

  // Four steps of two replicas, and then one alone, must follow five of one CPU replica.
  void expect_trains_and_resumes(const Words& two_replicas) const {
    ASSERT_TRUE(run(two_replicas).succeeded());
    ASSERT_TRUE(
        run(example("raft") + Words{"train", "--resume", folder / "run", "--steps=5", "--device=cpu"}).succeeded());
    ASSERT_TRUE(run(example("raft") + raft_run("alone", 5)).succeeded());
    EXPECT_TRUE(MetricsLog(folder / "run").has_each_step_once(5));
    EXPECT_TRUE(MetricsLog(folder / "run").follows(MetricsLog(folder / "alone"), "loss", 1e-3));
  }

  const TemporaryFolder folder;
  const Path chairs = folder / "chairs";
  const ScopedVariable scratch{"TMPDIR", folder.path()};
};
using EmulatedOwnProgram = OwnProgram;
using EmulatedOwnProgramWithMpi = OwnProgram;

TEST_F(EmulatedOwnProgram, RaftTrainsOnTwoGpusAsGraphsAndRunsInSixteenBits) {
  expect_trains_and_resumes(emulated_command("raft") + raft_run("run", 4) + Words{"--gpus=2"});
  EXPECT_EQ(MetricsLog(folder / "run")["replayed"].back(), 1);
  const Words scoring{"evaluate", "--weights", folder / "run", "--data", chairs, "--iters=2"};
  const double exact = score_of(example("raft") + scoring, "epe");
  EXPECT_NEAR(score_of(emulated_command("raft") + scoring + Words{"--precision=fp16"}, "epe"), exact, 0.01 * exact);
}

TEST_F(EmulatedOwnProgramWithMpi, RaftTrainsInTwoProcesses) {
  expect_trains_and_resumes(
      Words{Path(KINET_SOURCE_DIR) / "tests/apps/mpirun", KINET_MPIRUN, "-n", "2", "--bind-to", "none"} +
      emulated_command("raft") + raft_run("run", 4));
}

TEST_F(OwnProgram, SaysWhatItHasAndKinetSaysWhatItLacks) {
  EXPECT_TRUE(run(example("raft")).failed(2, {"give a command", "evaluate", "raft-small"}));
  EXPECT_TRUE(run(example("raft") + Words{"fit"}).failed(2, {"'fit' is not a command"}));
  EXPECT_TRUE(mentions(run(example("raft") + Words{"train", "--help-all"}).out, {"raft train", "raft-small"}));
  EXPECT_TRUE(run(example("raft") + raft_run("run", 1) + Words{"--gpus=2"}).failed(1, {"/raft train --model"}));
  EXPECT_TRUE(run(example("raft") + Words{"bench", "--model=raft-small", "--train", "--size=32x32"}).succeeded());

  ASSERT_TRUE(run(example("raft") + raft_run("run", 1)).succeeded());
  EXPECT_TRUE(
      mentions(run(example("raft") + Words{"convert", folder / "run"}).out, {"990162 values: weights of raft-small"}));
  EXPECT_TRUE(run(command("evaluate") + Words{"--weights", folder / "run", "--data", chairs})
                  .failed(1, {"holds weights of raft-small, which this program lacks"}));
}

TEST_F(OwnProgram, TinyLearnsItsOwnDataSet) {
  const auto psnr_after = [&](const std::string& steps) {
    const Outcome outcome = run(example("tiny") + Words{"train", "--model=tiny", "--width=12", "--no-augment",
                                                        "--data=pans", "--steps", steps, "--out", folder / steps});
    EXPECT_TRUE(mentions(outcome.err, {"Training on pans: 200 triplets", "Validating on pans-val: 8 triplets"}));
    return score_of(example("tiny") + Words{"evaluate", "--weights", folder / steps, "--data=pans"}, "psnr");
  };
  EXPECT_GT(psnr_after("200"), psnr_after("1") + 1);
  EXPECT_TRUE(run(example("tiny") + Words{"train", "--model=rpknet", "--data=pans"})
                  .failed(1, {"no set pans for the model's task"}));
  EXPECT_TRUE(run(example("tiny") + Words{"train", "--model=tiny", "--data=pans-x"})
                  .failed(2, {"no option 'x'", "train, val"}));
}

// The weights note another loss, and the last steps are replayed.
TEST_F(EmulatedOwnProgram, ALossOfOnesOwnTrainsIfrnetAndKnowsTheStep) {
  const Words tuning =
      Words{"train", "--weights=IFRNet_S", "--data=pans", "--val=none", "--batch-size=1", "--edge-loss=2"} +
      small_run(folder / "run", 5);
  ASSERT_TRUE(run(emulated_command("tiny") + tuning).succeeded());
  const MetricsLog log(folder / "run");
  EXPECT_EQ(log["replayed"].back(), 1);
  ASSERT_EQ(log["edge_weight"].size(), 5);
  for (int step = 0; step < 5; ++step) EXPECT_NEAR(log["edge_weight"][step], 0.02 * step, 1e-6);
  EXPECT_TRUE(run(example("tiny") + tuning + Words{"--plain-loss=0.1", "--out", folder / "both"})
                  .failed(2, {"--plain-loss and --edge-loss both set the loss"}));
  EXPECT_TRUE(
      run(command("train") + Words{"--resume", folder / "run"}).failed(1, {"--edge-loss 2, which this program lacks"}));
}

TEST_F(OwnProgram, ARunThatUsesNoneOfItsPartsResumesWithoutIt) {
  ASSERT_TRUE(run(example("tiny") + Words{"train", "--batch-size=1"} + small_run(folder / "run", 1)).succeeded());
  EXPECT_TRUE(run(command("train") + Words{"--resume", folder / "run", "--model=IFRNet_S", "--steps=2"}).succeeded());
}

/// Its flow is `Gain` times its one parameter.
template <int Gain>
class Constant final : public FlowModel {
 public:
  Constant(const Stream& stream, std::optional<uint64_t> seed)
      : FlowModel(stream, seed, 1), shift_(root().parameter("shift", {2}, {.center = 1})) {}

 private:
  std::vector<Tensor> features(const Frames& frames, const Padding& /*padding*/, Phase /*phase*/) const override {
    return {concat(frames, 0)};
  }
  Prediction decode(const Encoded& first, const Encoded& /*last*/, Phase /*phase*/,
                    const Tensor& /*previous*/) const override {
    return {{0 * first.maps[0].channels(0, 2) + Gain * shift_}};
  }

  Tensor shift_;
};

void register_constants() {
  if (built_in_model("once") != nullptr) return;
  register_model<Constant<1>>({.name = "once"});
  register_model<Constant<2>>({.name = "twice"});
}

TEST(Registry, ModelsWithTheSameTensorsAreToldApartByName) {
  const ModelInfo* earlier = &find_model("rpknet");
  register_constants();
  EXPECT_EQ(&find_model("RPKNet"), earlier);
  const TemporaryFolder folder;
  const Path twice = write_fresh_weights(folder, "twice");
  const Image frame({8, 8});
  EXPECT_EQ(FlowEstimator(twice).estimate(frame, frame).vectors.front(), 2);
  EXPECT_EQ(read_weights(twice, "once").model->name, "once");

  const NamedTensors state = read_weights(twice).state;
  write_safetensors(folder / "bare", {state, {}});
  EXPECT_TRUE(fails_with([&] { read_weights(folder / "bare"); }, {"bare", "once and twice"}));
  write_weights(folder / "other", "thrice", state);
  EXPECT_TRUE(fails_with([&] { read_weights(folder / "other"); }, {"thrice, which this program lacks"}));
}

/// It gives no flow, and drops `Lost` rows.
template <int Lost>
class Fade final : public InterpolationModel {
 public:
  Fade(const Stream& stream, std::optional<uint64_t> seed) : InterpolationModel(stream, seed) {
    root().parameter(text("fade", Lost), {1}, {});
  }
  Losses loss(const NamedTensors& /*batch*/) const override { return {}; }

 private:
  std::vector<Tensor> features(const Tensor& first, const Tensor& last, double /*scale*/) const override {
    return {first, last};
  }
  Prediction decode(Encoded pair, const Tensor& time) const override {
    return {lerp(pair.maps[0], pair.maps[1], time.reshape({-1, 1, 1, 1})).slice(1, Lost, pair.size.height)};
  }
};

TEST(Registry, ANetworksResultsAreCheckedBeforeAnyKernelReadsThem) {
  register_model<Fade<0>>({.name = "fade"});
  register_model<Fade<1>>({.name = "short-fade"});
  const TemporaryFolder folder;
  const Image frame({128, 128});
  const Path fade = write_fresh_weights(folder, "fade");
  EXPECT_TRUE(Interpolator(fade).interpolate(frame, frame) == frame);
  for (const InterpolatorOptions& options : {InterpolatorOptions{.choose_scale = true}, {.keep_still = true}})
    EXPECT_TRUE(fails_with([&] { Interpolator(fade, options).interpolate(frame, frame); }, {"gives no flow"}));
  EXPECT_TRUE(fails_with([&] { read_weights(write_fresh_weights(folder, "short-fade")); },
                         {"frame is [1, 63, 64, 3]", "[1, 64, 64, 3]"}));
}

TEST(Registry, RefusesWhatCannotWork) {
  const auto refuses = [](const ModelInfo& info, const std::string& why) {
    return fails_with([&] { register_model<Constant<1>>(info); }, {info.name, why});
  };
  EXPECT_TRUE(refuses({.name = "RPKNet"}, "taken"));
  EXPECT_TRUE(refuses({.name = "../up"}, "letters"));
  EXPECT_TRUE(refuses({.name = "endless", .recipes = {{.name = "first"}}}, "steps or epochs"));
  EXPECT_TRUE(refuses({.name = "twin", .rules = {{.name = "gamma"}}}, "second setting 'gamma'"));
  EXPECT_TRUE(refuses({.name = "unset", .rules = {{.name = "iters", .high = 9}}}, "iters cannot be ''"));
  EXPECT_TRUE(refuses({.name = "stray", .defaults = {{"iters", "3"}}}, "defaults"));
  EXPECT_TRUE(fails_with([] { register_model<FlowModel>({.name = "abstract"}); }, {"pure virtual"}));
  const auto own = [](const Model& model, const NamedTensors& batch) { return model.loss(batch); };
  EXPECT_TRUE(fails_with([&] { register_loss({.name = "gamma", .task = TaskKind::flow, .compute = own}); }, {"gamma"}));
  EXPECT_TRUE(fails_with([] { register_dataset<PairSet>({.name = "chairs"}); }, {"name of its own"}));
}

TEST(Registry, PairsWithoutFilesAreHeldOutAndCheckedAndTakeALoss) {
  register_loss(
      {.name = "halved-loss", .task = TaskKind::flow, .compute = [](const Model& model, const NamedTensors& batch) {
         const Tensor whole = model.loss(batch).total;
         return Losses{0.5F * whole, {{"whole", whole}}};
       }});
  register_constants();
  const auto open = [](const DataSource& source, Split /*split*/) {
    const auto still = [width = has_option(source, "torn") ? 9 : 16](int64_t, Random) {
      return FlowPair{{Image({16, 16}), Image({16, 16})}, FlowField({width, 16})};
    };
    return PairSet{.size = 20, .read = still};
  };
  register_dataset<PairSet>({.name = "still-life", .open = open, .options = {"torn"}, .needs_root = false});
  const TemporaryFolder folder;
  TrainSettings settings{.model = "Once",
                         .out = folder / "run",
                         .model_settings = {{"halved-loss", "true"}},
                         .data = parse_mix("still-life", {}),
                         .crop = Size{8, 8},
                         .steps = 1,
                         .device = "cpu",
                         .hold_out = 0.25};
  const TrainingJob job = new_job(settings);
  EXPECT_EQ((std::vector{job.mix.size(), job.validation.at(0).size}), (std::vector<int64_t>{15, 5}));
  ASSERT_TRUE(train(job).finished);
  const MetricsLog log(folder / "run");
  EXPECT_EQ((std::vector{log["whole"].at(0), log["loss"].at(0)}), (std::vector{1.0, 0.5}));
  EXPECT_NEAR(log["val_epe"].at(0), std::sqrt(2), 1e-3);

  settings.data = parse_mix("still-life-torn", {});
  EXPECT_TRUE(fails_with([&] { new_job(settings); }, {"still-life-torn", "16x16", "9x16", "one size"}));
}

TEST(Registry, AFolderOfOnesOwnLayoutTrainsATracker) {
  const auto open = [](const DataSource& source, Split /*split*/) {
    const int label = std::stoi(read_file(source.path / "label.box"));
    Video video{.name = "only"};
    for (int i = 1; i <= 3; ++i)
      video.frames.push_back({source.path / text(i, ".png"), i, {{{4, 4, 20, 20}, label, 1}}});
    return ObjectSet{.classes = {"box"}, .videos = {video}};
  };
  register_dataset<ObjectSet>(
      {.name = "boxes", .open = open, .recognise = [](const Path& root) { return is_file(root / "label.box"); }});
  const TemporaryFolder folder;
  write_video(folder / "set", 3, {32, 32});
  write_file(folder / "set/label.box", {"1"});
  const TrainSettings settings{.model = "dla",
                               .out = folder / "run",
                               .data = parse_mix(folder / "set", {}),
                               .crop = Size{64, 64},
                               .batch_size = 2,
                               .steps = 1,
                               .device = "cpu"};
  ASSERT_TRUE(train(new_job(settings)).finished);
  EXPECT_EQ(read_weights(folder / "run").settings.at("class-names"), "box");
  write_file(folder / "set/label.box", {"2"});
  EXPECT_TRUE(fails_with([&] { new_job(settings); }, {"the label 2", "1 classes"}));
}

}  // namespace
}  // namespace kinet::testing
