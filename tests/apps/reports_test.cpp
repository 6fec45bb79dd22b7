// The commands that only report: evaluate, doctor and bench.
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/train/metrics/image_metrics.h>

#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

TEST(ReportCommands, AllHaveHelpAndAVersion) {
  for (const char* name : {"train", "infer", "evaluate", "doctor", "bench"}) {
    EXPECT_TRUE(mentions(run(command(name) + Words{"--help"}).out, {"--device", "Examples:"}));
    EXPECT_EQ(run(command(name) + Words{"--version"}).out, "kinet " KINET_VERSION "\n");
  }
}

TEST(ReportCommands, HelpStartsWithExamplesAndKeepsRareFlagsApart) {
  const std::string brief = run(command("train") + Words{"--help"}).out;
  const std::string whole = run(command("train") + Words{"--help-all"}).out;
  EXPECT_LT(brief.find("train --model ifrnet --gpus 4"), brief.find("Usage:"));
  EXPECT_TRUE(mentions(brief, {"--batch-size", "--help-all", "rpknet"}));
  for (const char* flag : {"--queue-mb", "--hm-disturb", "--plain-loss"}) {
    EXPECT_EQ(brief.find(flag), std::string::npos) << flag;
    EXPECT_TRUE(mentions(whole, {flag}));
  }
}

TEST(ReportCommands, EvaluateScoresWhatInferWrites) {
  const TemporaryFolder folder;
  write_vimeo(folder / "set", 2, 1, {48, 32});
  write_weights(folder / "w", "ifrnet-s", find_model("ifrnet-s").make({}, 1)->parameters().state());
  const Words weights{"--weights", folder / "w"};
  const Path scene = folder / "set/sequences/00001/2";
  run(command("infer") + weights + Words{"--plain", scene / "im1.png", scene / "im3.png", "-o", folder / "out.png"});
  const Tensor made = to_tensor(read_image(folder / "out.png"));
  const Tensor truth = to_tensor(read_image(scene / "im2.png"));

  const Words evaluate = command("evaluate") + weights + Words{"--data", folder / "set", "--json"};
  const auto scores = nlohmann::json::parse(run(evaluate).out);
  EXPECT_EQ(scores.at("samples"), 1);
  EXPECT_NEAR(scores.at("psnr"), psnr(made, truth), 0.05);  // The picture is rounded to levels.
  EXPECT_NEAR(scores.at("ssim"), ssim_3d(made, truth), 1e-3);
  EXPECT_NEAR(scores.at("ie"), interpolation_error(made, truth), 1e-9);
  std::filesystem::remove(scene / "im3.png");
  EXPECT_TRUE(run(evaluate).failed(1, {scene / "im3.png"}));
}

TEST(ReportCommands, DoctorSaysThatThereIsNoGpu) {
  const Outcome outcome = run(command("doctor"));
  EXPECT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.out, {"none: ", "ops agree with finite differences"}));
  EXPECT_TRUE(run(command("doctor") + Words{"--device=cuda"}).failed(1, {"--device cpu"}));
}

TEST(ReportCommands, BenchPrintsJson) {
  const auto figures = nlohmann::json::parse(run(command("bench") + Words{"--train", "--size=32x32"}).out);
  EXPECT_EQ(figures.at("batch"), 6);
  EXPECT_GT(figures.at("seconds"), 0);
}

// If the heatmap's bias hid the network, rounding would leave an error of about 1e-8.
TEST(ReportCommands, BenchSeesTheRoundingOfTheTracker) {
  const Words bench =
      Words{"env", "KINET_CPU_BF16=1"} + command("bench") +
      Words{"--model=dla", "--size=64x64", "--repeats=1", "--device=cpu", "--precision=bf16", "--error"};
  EXPECT_GT(nlohmann::json::parse(run(bench).out).at("error"), 1e-3);
}

TEST(EmulatedReports, BenchCountsOneCall) {
  const Words bench = Words{"env", "KINET_EMULATED_DRY_RUN=1"} + emulated_command("bench") + Words{"--size=32x32"};
  const auto replayed = nlohmann::json::parse(run(bench).out);
  const auto ordinary = nlohmann::json::parse(run(bench + Words{"--no-graphs"}).out);
  EXPECT_EQ(replayed.at("precision"), "fp16");
  EXPECT_EQ(replayed.at("captured"), true);
  EXPECT_EQ(ordinary.at("captured"), false);
  EXPECT_GT(replayed.at("launches"), 36);  // IFRNet's convolutions.
  for (const char* key : {"launches", "megabytes"}) EXPECT_EQ(replayed.at(key), ordinary.at(key));
}

TEST(EmulatedReports, ASecondProcessTunesNothing) {
  const TemporaryFolder folder;
  const Words bench =
      Words{"env", "KINET_EMULATED_DRY_RUN=1", "KINET_TUNE=1", "KINET_CACHE=" + folder.path().string()} +
      emulated_command("bench") + Words{"--model=ifrnet-s", "--size=64x64"};
  const auto first = nlohmann::json::parse(run(bench).out);
  const auto second = nlohmann::json::parse(run(bench).out);
  EXPECT_GT(first.at("tuned"), 20);
  EXPECT_EQ(second.at("tuned"), 0);
  for (const char* key : {"launches", "megabytes"}) EXPECT_EQ(second.at(key), first.at(key));
  EXPECT_EQ(nlohmann::json::parse(run(bench + Words{"--trials"}).out).at("trials").size(), first.at("tuned"));
}

TEST(EmulatedReports, DoctorFailsIfTheTunerDropsAForm) {
  const Outcome outcome =
      run(Words{"env", "KINET_EMULATED_WRONG_ABOVE=1"} + emulated_command("doctor") + Words{"--device=cuda:0"});
  EXPECT_FALSE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.out + outcome.err, {"cuDNN's plan 1", "differs from its plain form"}));
}

TEST(ReportCommands, CublasComesOnlyFromAFolderThatHasCublasLt) {
  const auto cublas_with = [](const std::string& folders) {
    const std::string out = run(Words{"env", "KINET_CUDA_LIBS=" + folders} + command("doctor")).out;
    const size_t name = out.find("/libcublas.so");
    const size_t start = out.rfind('(', name) + 1;
    return name == std::string::npos ? Path() : Path(out.substr(start, out.find(')', name) - start));
  };
  const Path installed = cublas_with("");
  if (!is_file(installed)) GTEST_SKIP() << "needs cuBLAS";
  const TemporaryFolder folder;
  std::filesystem::create_symlink(installed, folder / installed.filename());
  EXPECT_EQ(cublas_with(folder.path()), installed);
  const std::string companion = "libcublasLt" + installed.filename().string().substr(9);
  std::filesystem::create_symlink(installed.parent_path() / companion, folder / companion);
  EXPECT_EQ(cublas_with(folder.path()), folder / installed.filename());
}

TEST(EmulatedReports, NameAFlagWhenNotEvenTheWeightsFit) {
  const TemporaryFolder folder;
  write_weights(folder / "w", "ifrnet-s", find_model("ifrnet-s").make({}, 1)->parameters().state());
  const Words small{"env", "KINET_EMULATED_MEMORY_MB=5"};
  const Words flags{"--data=synthetic", "--weights", folder / "w"};
  EXPECT_TRUE(run(small + emulated_command("evaluate") + flags).failed(1, {"free of 5", "--device cpu"}));
  EXPECT_TRUE(run(small + emulated_command("bench")).failed(1, {"free of 5", "--size"}));
}

TEST(EmulatedDoctor, TestsEachDeviceAndGoesOnPastAFailure) {
  const Outcome outcome = run(Words{"env", "KINET_EMULATED_FAULT_LAUNCH=5"} + emulated_command("doctor"));
  EXPECT_TRUE(outcome.failed(1, {"cuda:0"}));
  EXPECT_TRUE(mentions(outcome.out, {"cuDNN", "cuda:0     FAILED", "cuda:1     ok", "cuda:3     ok"}));
}

}  // namespace
}  // namespace kinet::testing
