#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/kinet.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>

namespace kinet::testing {
namespace {

class InferCommand : public ::testing::Test {
 protected:
  InferCommand() {
    write_frames({first, folder / "truth.png", last}, {37, 21});
    write_weights(weights, "ifrnet-s", find_model("ifrnet-s").make({}, 1)->parameters().state());
  }

  Words call(const Words& rest) const { return Words{"--weights", weights, "-o", output} + rest; }

  ::testing::AssertionResult refuses(const Words& words, int status, const std::vector<std::string>& parts) const {
    const Outcome outcome = run(words);
    return is_file(output) ? ::testing::AssertionFailure() << "it wrote " << output : outcome.failed(status, parts);
  }

  const TemporaryFolder folder;
  const Path first = folder / "first frame.png";
  const Path last = folder / "last.jpg";
  const Path weights = folder / "w.safetensors";
  const Path output = folder / "middle.png";
};

TEST_F(InferCommand, KeepsTheSizeAndSaysThatItChoseTheCpu) {
  const Outcome outcome = run(command("infer") + call({first, last}));
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"ifrnet-s on the CPU"}));
  const Image middle = read_image(output);
  EXPECT_EQ(middle.size(), (Size{37, 21}));
  ASSERT_TRUE(run(command("infer") + call({first, last, "--scale", "0.5", "--time", "0.25"})).succeeded());
  EXPECT_EQ(read_image(output).size(), middle.size());
  EXPECT_NE(read_image(output), middle);
}

TEST_F(InferCommand, TakesTheBundledWeightsIfGivenNone) {
  const Words words = command("infer") + Words{first, last, "-o", output};
  EXPECT_TRUE(refuses(words + Words{"--model=neuflow2"}, 2, {"neuflow2", "--weights"}));
  EXPECT_TRUE(refuses(words + Words{"-o", folder / "tracks.json"}, 2, {"dla", "--weights"}));
  EXPECT_TRUE(refuses(Words{"env", "KINET_WEIGHTS_DIR=" + folder.path().string()} + words, 1,
                      {folder.path(), "ifrnet-s.safetensors", "KINET_WEIGHTS_DIR"}));
  const Outcome outcome = run(words);
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"bundled", "authors' weights are better", "https://"}));
  EXPECT_EQ(read_image(output), Interpolator(bundled_weights(), {.choose_scale = true, .keep_still = true})
                                    .interpolate(read_image(first), read_image(last)));

  const Outcome of_flow = run(words + Words{"--model=neuflow"});
  ASSERT_TRUE(of_flow.succeeded());
  EXPECT_TRUE(mentions(of_flow.err, {"bundled", "--weights neuflow-things"}));
  EXPECT_EQ(read_image(output), colour_flow(FlowEstimator(bundled_weights("neuflow"), {.choose_scale = true})
                                                .estimate(read_image(first), read_image(last))));

  const Outcome of_file = run(words + Words{"-o", folder / "flow.flo"});
  EXPECT_TRUE(of_file.succeeded() && mentions(of_file.err, {"rpknet-things", "refine on"}));
}

TEST_F(InferCommand, NamesBadPictures) {
  const Path bad = folder / "bad.png";
  const Words words = command("infer") + call({first, bad});
  EXPECT_TRUE(refuses(words, 1, {bad, "No such file"}));
  write_file(bad, {read_file(first).substr(0, 200)});
  EXPECT_TRUE(refuses(words, 1, {bad}));
  write_image(bad, Image({20, 21}));
  EXPECT_TRUE(refuses(words, 1, {first, "37x21", bad, "20x21"}));
}

TEST_F(InferCommand, NamesWrongWeights) {
  const Words words = command("infer") + call({first, last});
  EXPECT_TRUE(refuses(words + Words{"--model", "ifrnet"}, 1, {weights, "--model ifrnet-s"}));
  write_safetensors(weights, {{{"fc.weight", random_tensor({3}, 1)}}});
  EXPECT_TRUE(refuses(words, 1, {weights, "fc.weight"}));
  write_file(weights, {"version https://git-lfs.github.com/spec/v1\n"});
  EXPECT_TRUE(refuses(words, 1, {weights}));
}

TEST_F(InferCommand, GivesStatusTwoForAWrongCall) {
  EXPECT_TRUE(refuses(command("infer") + call({first}), 2, {"two pictures"}));
  for (const char* flag : {"--time=2", "--time=x", "--scale=0", "--device=tpu", "--threads=0", "--model=x", "--nope"}) {
    EXPECT_TRUE(refuses(command("infer") + call({first, last, flag}), 2, {})) << flag;
  }
  EXPECT_TRUE(refuses(command("infer") + call({first, last, "-o", first}), 2, {"overwrite"}));
}

TEST_F(InferCommand, SaysThatTheCpuIgnoresAPrecision) {
  const Outcome usual = run(command("infer") + call({first, last}));
  EXPECT_TRUE(mentions(usual.err, {", in fp32."}));
  EXPECT_FALSE(mentions(usual.err, {"ignores"}));
  EXPECT_TRUE(mentions(run(command("infer") + call({first, last, "--precision=fp16"})).err,
                       {"The CPU ignores --precision fp16", ", in fp32."}));
}

using EmulatedInfer = InferCommand;

TEST_F(EmulatedInfer, GivesTheCpusPicture) {
  ASSERT_TRUE(run(command("infer") + call({first, last})).succeeded());
  const Tensor expected = to_tensor(read_image(output));
  const Outcome outcome =
      run(emulated_command("infer") + call({first, last, "--device", "cuda:3", "--precision=fp32"}));
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"emulated", "on cuda:3", "in fp32"}));
  EXPECT_LT(relative_error(to_tensor(read_image(output)), expected), 1e-3);
}

TEST_F(EmulatedInfer, StartsInFp16AndGoesOnInAWiderTypeIfThatOverflows) {
  const Words infer = emulated_command("infer") + call({first, last});
  const Outcome usual = run(infer);
  EXPECT_TRUE(mentions(usual.err, {"(emulated GPU), in fp16."}));
  EXPECT_FALSE(mentions(usual.err, {"overflowed"}));

  NamedTensors state = read_weights(weights).state;
  Tensor& stem = state.at("encoder.pyramid1.0.0.weight");
  std::vector<float> values = stem.to_vector();
  for (float& value : values) value *= 1e7F;
  stem = Tensor::from(values, stem.shape());
  write_weights(weights, "ifrnet-s", state);
  ASSERT_TRUE(run(infer + Words{"--precision=tf32"}).succeeded());
  const Image expected = read_image(output);
  std::filesystem::remove(output);
  const Outcome outcome = run(infer);
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"in fp16.", "fp16 overflowed"}));
  EXPECT_EQ(read_image(output), expected);
}

TEST_F(EmulatedInfer, WritesNothingAfterAFailureOfTheGpu) {
  const Words words = emulated_command("infer") + call({first, last});
  EXPECT_TRUE(refuses(Words{"env", "KINET_EMULATED_REFUSE_LAUNCH=2"} + words, 1, {"kernel", "cuda:0"}));
  EXPECT_TRUE(refuses(Words{"env", "KINET_EMULATED_FAULT_LAUNCH=40"} + words, 1, {"KINET_SYNC=1"}));
  EXPECT_TRUE(refuses(Words{"env", "KINET_EMULATED_ARCH=35"} + words, 1, {"sm_35", "sm_75", "--device cpu"}));
  EXPECT_TRUE(refuses(Words{"env", "KINET_EMULATED_MEMORY_MB=5"} + words, 1, {"free of 5", "--device cpu"}));
}

}  // namespace
}  // namespace kinet::testing
