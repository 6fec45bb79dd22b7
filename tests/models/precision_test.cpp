#include <kinet/autograd/ops.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/tuning.h>
#include <kinet/models/flow_model.h>
#include <kinet/models/interpolation_model.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/trainer.h>

#include <algorithm>

#include <set>

namespace kinet::testing {
namespace {

struct Rounding {
  const char* name;
  Precision precision;
  double limit;  ///< docs/devices.md states these two.
  double loss_limit;
  bool on_cpu = false;
};

class PrecisionModel : public ::testing::TestWithParam<Rounding> {
 protected:
  void SetUp() override {
    if (GetParam().on_cpu && tested().device().is_cuda()) GTEST_SKIP() << "is for the CPU";
    if (!GetParam().on_cpu && (!tested().device().is_cuda() || gpu_info(tested().device()).architecture < 80))
      GTEST_SKIP() << "needs sm_80 or later";
    const ScopedVariable simulated_if_need_be("KINET_CPU_BF16", "1");
    stream = Stream::create(tested().device(), {.precision = GetParam().precision});
  }

  std::unique_ptr<Model> load(const std::string& name) const {
    std::unique_ptr<Model> model = find_model(name).make(stream, std::nullopt);
    model->parameters().load(reference_weights(name));
    return model;
  }

  NamedTensors batch_of(const ReferenceCase& vectors) const {
    NamedTensors batch = vectors.batch();
    for (auto& entry : batch) entry.second = entry.second.copy_to(stream);
    return batch;
  }

  /// As the vectors' five steps were taken. The emulator takes minutes over a large model, and so checks only the first
  /// update, in bf16, unless KINET_TEST_SLOW is set.
  void expect_five_steps(const std::string& name, OptimizerOptions options, double learning_rate) const {
    const bool brief = name != "ifrnet-s" && (GetParam().on_cpu || gpu_info(stream.device()).name == "emulated GPU") &&
                       env::word("KINET_TEST_SLOW").empty();
    if (brief && GetParam().precision != Precision::bf16) GTEST_SKIP() << "needs a real GPU, or KINET_TEST_SLOW=1";
    const ReferenceCase vectors(name, "train");
    const NamedTensors batch = batch_of(vectors);
    const std::unique_ptr<Model> model = load(name);
    options.scale_loss = GetParam().precision == Precision::fp16;
    const Optimizer optimizer(model->parameters(), options);
    std::vector<float> expected = vectors["steps.loss"].to_vector();
    if (brief) expected.resize(2);
    std::vector<float> losses;
    for (int overflows = 0; overflows < 8;) {
      optimizer.zero_grad();
      const Tensor loss = model->loss(batch).total;
      losses.push_back(loss.item());
      if (losses.size() == expected.size()) break;
      backward(loss, optimizer.loss_gradient(loss));
      optimizer.step(learning_rate);
      if (Optimizer::read_result(optimizer.result()).overflowed) losses.pop_back(), ++overflows;
    }
    clear_tape();
    expect_losses(losses, expected);
  }

  // The fall is checked too, since it can be smaller than the limit.
  template <class Number>
  static void expect_losses(const std::vector<Number>& losses, const std::vector<float>& expected) {
    ASSERT_EQ(losses.size(), expected.size());
    RecordProperty("losses", join(losses) + " for " + join(expected));
    for (size_t step = 0; step < losses.size(); ++step)
      EXPECT_NEAR(losses[step], expected[step], GetParam().loss_limit * expected[step]) << "step " << step;
    EXPECT_NEAR((losses[0] - losses.back()) / (expected[0] - expected.back()), 1, 0.25);
  }

  void expect_near_vectors() {
    const NoGrad unrecorded;
    for (const std::string name : {"ifrnet", "rpknet", "neuflow", "neuflow2", "dla"}) {
      const ReferenceCase vectors(name, "infer");
      const NamedTensors batch = batch_of(vectors);
      const double error =
          relative_error(find_model(name).infer(*load(name), batch), vectors[name == "dla"      ? "out.hm"
                                                                             : name == "ifrnet" ? "out.image"
                                                                                                : "out.flow"]);
      RecordProperty(name, text(error));
      EXPECT_LT(error, GetParam().limit) << name;
    }
  }

  Stream stream;
};

TEST_P(PrecisionModel, InferenceStaysNearTheVectors) { expect_near_vectors(); }

TEST_P(PrecisionModel, SumsInHalfKeepToTheSameBounds) {
  if (GetParam().precision != Precision::fp16) GTEST_SKIP() << "only fp16 has them";
  tuning_of(stream).sums_in_half = true;
  tuning_of(stream).preferred = "half sums";
  expect_near_vectors();
}

TEST_P(PrecisionModel, InterpolationStaysWithinAFewLevels) {
  const NoGrad unrecorded;
  for (const std::string name : {"ifrnet-s", "ifrnet", "ifrnet-l"}) {
    const ReferenceCase vectors(name, "infer");
    const Tensor frame = find_model(name).infer(*load(name), batch_of(vectors)).copy_to(tested());
    const std::vector<float> gaps = leaky_relu(255 * (frame - vectors["out.image"]), -1).to_vector();
    const float worst = *std::max_element(gaps.begin(), gaps.end());
    RecordProperty(name, text(worst));
    EXPECT_LE(worst, GetParam().precision == Precision::bf16 ? 24 : 3) << name;  // It has three bits fewer.
  }
}

TEST_P(PrecisionModel, IfrnetTrainsAsTheVectorsDo) { expect_five_steps("ifrnet-s", {}, 1e-4); }
TEST_P(PrecisionModel, RpknetTrainsAsTheVectorsDo) {
  expect_five_steps("rpknet", {.weight_decay = 1e-4, .max_norm = 1}, 5e-6);
}
TEST_P(PrecisionModel, NeuflowTrainsAsTheVectorsDo) {
  expect_five_steps("neuflow", {.weight_decay = 1e-4, .max_norm = 1}, 5e-6);
}
TEST_P(PrecisionModel, Neuflow2TrainsAsTheVectorsDo) {
  expect_five_steps("neuflow2", {.weight_decay = 1e-4, .max_norm = 1}, 5e-6);
}
TEST_P(PrecisionModel, DlaTrainsAsTheVectorsDo) { expect_five_steps("dla", {.kind = OptimizerKind::adam}, 1.25e-4); }

/// The samples of one batch, each twice.
class BatchSamples final : public Dataset {
 public:
  explicit BatchSamples(NamedTensors batch) : batch_(std::move(batch)) {
    for (auto& entry : batch_) entry.second = entry.second.copy_to(Device::cpu());
  }
  int64_t size() const override { return 2 * batch_.at("first").size(0); }
  SampleShapes shapes() const override {
    SampleShapes shapes;
    for (const auto& [name, tensor] : batch_) shapes[name] = tensor.select(0, 0).shape();
    return shapes;
  }
  std::string describe(int64_t index) const override { return text("sample ", index); }
  void draw(int64_t index, Random /*random*/, const SampleBuffers& out) const override {
    for (const auto& [name, tensor] : batch_) tensor.select(0, index / 2).copy_to_host(out.at(name), DType::float32);
  }

 private:
  NamedTensors batch_;
};

TEST_P(PrecisionModel, FourGpusTrainAsTheVectorsDo) {
  if (GetParam().on_cpu || find_gpus().count < 4 || GetParam().precision == Precision::tf32)
    GTEST_SKIP() << "needs 16 bits and 4 GPUs";
  const TemporaryFolder folder;
  const ReferenceCase vectors("ifrnet-s", "train");
  OwnParts own;
  own.data.add(std::make_shared<BatchSamples>(vectors.batch()));
  TrainingJob job = new_job({.model = "ifrnet-s",
                             .out = folder / "run",
                             .batch_size = own.data.size(),
                             .steps = 5,
                             .schedule = "constant",
                             .gpus = "4",
                             .precision = GetParam().name,
                             .log_every = 1,
                             .preview_every = 0},
                            own);
  job.weights = reference_weights("ifrnet-s");
  train(std::move(job));
  const MetricsLog log(folder / "run");
  expect_losses(log["loss"], vectors["steps.loss"].to_vector());
  EXPECT_EQ(log["replayed"].back(), 1);
}

// float16 would round these flows to half a pixel, and bfloat16 to four. What is left comes from the features that
// NeuFlow matches, so on a GPU, which keeps them in 16 bits, bf16's three bits fewer give it a bound eight times as
// wide.
TEST_P(PrecisionModel, AFlowAcrossA4kFrameKeepsItsFractionOfAPixel) {
  const NoGrad unrecorded;
  for (const std::string name : {"ifrnet-s", "neuflow"}) {
    const auto flow_on = [&](const Stream& where) {
      const std::unique_ptr<Model> model = find_model(name).make(where, std::nullopt);
      NamedTensors weights = reference_weights(name);
      // The last layer of each that changes the flow does no more than add a long motion.
      for (auto& [key, tensor] : weights) {
        const bool moves = key.find("convblock.2.") != std::string::npos || key.starts_with("refine_s8.conv4");
        if (moves || key.starts_with("upsample_s1.conv3") || key.starts_with("flow_attn_s16.q_proj"))
          fill(tensor, moves && key.ends_with(".bias") ? 60.23F : 0);
      }
      model->parameters().load(weights);
      const Tensor frame = random_tensor({1, 16, 3840, 3}, 1, 0, 1).copy_to(where);
      if (name == "neuflow") return model->as_flow_model().predict(frame, frame).flows.back();
      return model->as_interpolation_model().interpolate(frame, frame, full({1}, 0.5F, where)).flow;
    };
    const Tensor exact = flow_on(Device::cpu());
    const std::vector<float> gaps = leaky_relu(flow_on(stream).copy_to(Device::cpu()) - exact, -1).to_vector();
    EXPECT_GT(mean(exact).item(), 256) << name;
    RecordProperty(name, text(*std::max_element(gaps.begin(), gaps.end())));
    EXPECT_LT(*std::max_element(gaps.begin(), gaps.end()),
              GetParam().precision == Precision::bf16 && !GetParam().on_cpu ? 0.8 : 0.1)
        << name;
  }
}

// At x = 3840, a float16 position would be a whole pixel or more out.
TEST_P(PrecisionModel, TheFarSideOfA4kFrameIsAsExactAsTheNear) {
  const NoGrad unrecorded;
  const Tensor first = random_tensor({1, 16, 3840, 3}, 1, 0, 1);
  const Tensor last = random_tensor({1, 16, 3840, 3}, 2, 0, 1);
  const auto frame_on = [&](const Stream& where) {
    stream = where;
    return load("ifrnet-s")
        ->as_interpolation_model()
        .interpolate(first.copy_to(where), last.copy_to(where), full({1}, 0.5F, where))
        .frame;
  };
  const Tensor rounded = frame_on(Stream(stream));
  const Tensor exact = frame_on(Device::cpu());
  const auto error_from = [&](int x) {
    return relative_error(rounded.slice(2, x, x + 400), exact.slice(2, x, x + 400));
  };
  EXPECT_LT(error_from(3440), 1.5 * error_from(0));
}

TEST_P(PrecisionModel, GradientsStayNearFloat32s) {
  const auto gradients_on = [](const Stream& where) {
    const auto make = [&](const Shape& shape, uint64_t seed) {
      return require_grad(random_tensor(shape, seed).copy_to(where));
    };
    std::vector<Tensor> inputs{make({2, 9, 7, 13}, 1).channels(1, 12), make({6, 3, 3, 11}, 2), make({6, 4, 4, 5}, 3),
                               make({5}, 4)};
    for (int pass = 0; pass < 2; ++pass) {
      const Tensor out = conv_transpose2d(conv2d(inputs[0], inputs[1], {}, {1, 1, 1}), inputs[2], inputs[3], {2, 1, 1});
      backward(sum(out * out));
    }
    for (Tensor& input : inputs) input = grad(input);
    return inputs;
  };
  const std::vector<Tensor> exact = gradients_on(Device::cpu());
  const std::vector<Tensor> rounded = gradients_on(stream);
  for (size_t i = 0; i < exact.size(); ++i) EXPECT_LT(relative_error(rounded[i], exact[i]), GetParam().limit) << i;
}

INSTANTIATE_TEST_SUITE_P(Gpus, PrecisionModel,
                         ::testing::Values(Rounding{"tf32", Precision::tf32, 5e-3, 1e-2},
                                           Rounding{"fp16", Precision::fp16, 5e-3, 1e-2},
                                           Rounding{"bf16", Precision::bf16, 4e-2, 3e-2}),
                         [](const auto& rounding) { return rounding.param.name; });
INSTANTIATE_TEST_SUITE_P(Cpu, PrecisionModel, ::testing::Values(Rounding{"bf16", Precision::bf16, 4e-2, 3e-2, true}),
                         [](const auto& rounding) { return rounding.param.name; });

}  // namespace
}  // namespace kinet::testing
