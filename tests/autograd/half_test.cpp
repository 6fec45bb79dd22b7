// What check_op's small cases leave out of the 16-bit kernels: each size of tile, and the types of results.

#include <kinet/autograd/ops.h>
#include <kinet/core/tuning.h>
#include <kinet/kernels/conv_tiles.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/optim/optimizer.h>

#include <set>

namespace kinet::testing {
namespace {

class HalfOps : public ::testing::TestWithParam<Precision> {
 protected:
  void SetUp() override {
    if (!tested().device().is_cuda() ||
        (GetParam() == Precision::bf16 && gpu_info(tested().device()).architecture < 80))
      GTEST_SKIP() << "needs a GPU that has this type";
    stream = Stream::create(tested().device(), {.precision = GetParam()});
  }

  /// On the CPU, with values that both types hold exactly.
  static Tensor exact(const Shape& shape, uint64_t seed, double spread = 1) {
    const Tensor values = seeded_uniform("half", shape, {0, spread}, seed);
    return cast(cast(cast(values, DType::bfloat16), DType::float16), DType::float32);
  }
  /// The error of one rounding, at most.
  static double unit() { return GetParam() == Precision::fp16 ? 0x1p-11 : 0x1p-8; }

  Stream stream;
};

// Nothing is rounded on the way to a float32 result, or to a weight's gradient, so those have float32's accuracy.
// tests/machine_code.py checks that each kernel is reached.
TEST_P(HalfOps, ConvolutionsInEveryForm) {
  struct Layer {
    Shape image, weight;
    ConvGeometry geometry;
    bool transposed;
  };
  std::set<std::string> forms;
  for (const Layer& c :
       {Layer{{2, 19, 21, 27}, {37, 3, 3, 27}, {1, 1, 1}, false},
        Layer{{2, 19, 35, 11}, {70, 3, 3, 11}, {2, 1, 1}, false}, Layer{{3, 7, 9, 43}, {100, 1, 1, 43}, {}, false},
        Layer{{2, 9, 5, 13}, {13, 4, 4, 7}, {2, 1, 1}, true}, Layer{{1, 5, 6, 9}, {9, 3, 2, 5}, {3, 0, 1}, true},
        Layer{{1, 13, 18, 3}, {9, 7, 7, 3}, {2, 3, 3}, false}, Layer{{1, 9, 9, 16}, {8, 1, 1, 16}, {2, 0, 0}, false},
        Layer{{2, 5, 19, 9}, {17, 1, 2, 9}, {1, 0, 1}, false}}) {
    SCOPED_TRACE(text(c.image, " by ", c.weight));
    const auto outcome = [&](const Stream& where) {
      const Tensor x = require_grad(exact(c.image, 1).copy_to(where));
      const Tensor weight = require_grad(exact(c.weight, 2).copy_to(where));
      const Tensor bias = require_grad(exact({c.weight[c.transposed ? 3 : 0]}, 3).copy_to(where));
      const Tensor out = (c.transposed ? conv_transpose2d : conv2d)(to_activations(x), weight, bias, c.geometry,
                                                                    {.type = DType::float32}, SourceLine::here());
      backward(out, exact(out.shape(), 4).copy_to(where));
      return std::array{out, grad(weight), grad(bias), grad(x)};
    };
    const auto expected = outcome(Stream::create(Device::cpu(), {.winograd = false}));
    const Stream own = Stream::create(tested().device(), {.precision = GetParam()});
    // The direct form is held to the CPU here, and the tuner then compares all others with it.
    for (const char* form : {"", "direct"}) {
      tuning_of(own).preferred = form;
      const auto actual = outcome(own);
      for (int i = 0; i < 4; ++i) EXPECT_LT(relative_error(actual.at(i), expected.at(i)), i < 3 ? 1e-5 : unit()) << i;
    }
    tuning_of(own).start_afresh();
    outcome(own);
    for (const TunedWork& tuned : tuning_of(own).log()) {
      const bool rounds = tuned.work.starts_with("transposed") != c.transposed && !tuned.work.starts_with("weight");
      for (const Trial& trial : tuned.trials) {
        EXPECT_LT(trial.error.value(), rounds ? unit() : 1e-5) << trial.form << " for " << tuned.work;
        forms.insert(trial.form.substr(0, trial.form.find(" in ")));
      }
    }
  }
  EXPECT_TRUE(forms.contains("cuDNN's plan 1"));
  for (const bool gradient : {false, true}) {
    for (int number = 0; number < (gradient ? std::ssize(kernels::gradient_tiles) : std::ssize(kernels::conv_tiles));
         ++number) {
      const std::string name = kernels::name_of({kernels::ConvForm::tiles, number}, gradient);
      const bool offered =
          gradient || (!kernels::conv_tiles.at(number).half_sums &&
                       kernels::conv_tiles.at(number).shared_bytes() <= gpu_info(stream.device()).shared_bytes);
      EXPECT_TRUE(!offered || forms.contains(name.substr(0, name.find(" in ")))) << name;
    }
  }
}

// Sums that stayed in fp16 would lose their last digits from 2048 on.
TEST_P(HalfOps, SumsInHalfMoveIntoFloat32AfterEachStep) {
  if (GetParam() != Precision::fp16) GTEST_SKIP() << "only fp16 has them";
  const NoGrad unrecorded;
  tuning_of(stream).sums_in_half = true;
  const auto with = [&](const char* form, const Tensor& x, const Tensor& weight, float bias) {
    tuning_of(stream).preferred = form;
    return conv2d(to_activations(x.copy_to(stream)), weight.copy_to(stream), full({weight.size(0)}, bias, stream), {});
  };
  EXPECT_EQ(with("half sums", full({1, 3, 3, 1601}, 1), full({1, 3, 3, 1601}, 1), -14400).item(), 9);
  const Tensor x = exact({2, 19, 21, 75}, 1);
  const Tensor weight = exact({50, 3, 3, 75}, 2);
  const double error = relative_error(with("half sums", x, weight, 0), with("direct", x, weight, 0));
  EXPECT_GT(error, unit() / 4);
  EXPECT_LT(error, 2 * unit());
}

TEST_P(HalfOps, APartOfAWeightIsReadAndItsGradientWrittenInPlace) {
  const auto outcome = [&](const Stream& where) {
    const Tensor weight = require_grad(exact({20, 3, 3, 27}, 1).copy_to(where));
    const Tensor x = to_activations(exact({1, 5, 6, 13}, 2).copy_to(where));
    const auto convolve = [&] {
      return conv2d(x, weight.slice(0, 0, 11).channels(8, 21), {}, {}, {.type = DType::float32});
    };
    backward(sum(convolve()));
    const int64_t before = where.tally().launches;
    const Tensor out = convolve();
    EXPECT_LE(where.tally().launches, before + 1);
    backward(sum(out));
    return std::pair(out, grad(weight));
  };
  const auto [out, gradient] = outcome(stream);
  const auto [expected, expected_gradient] = outcome(Device::cpu());
  EXPECT_LT(relative_error(out, expected), 1e-5);
  EXPECT_LT(relative_error(gradient, expected_gradient), 1e-5);
}

TEST_P(HalfOps, RoundedWeightsFollowLoadsAndSteps) {
  Parameters parameters(stream, 1);
  const Tensor weight = parameters.add("weight", {1, 1, 1, 1}, {2, 0});
  const Optimizer optimizer(parameters, {.kind = OptimizerKind::sgd, .momentum = 0});
  const Tensor x = to_activations(full({1, 1, 1, 1}, 1, stream));
  backward(sum(conv2d(x, weight, {})));
  optimizer.step(0.5);
  const NoGrad unrecorded;
  const int64_t before = stream.tally().launches;
  const Tensor stepped = conv2d(x, weight, {});
  EXPECT_EQ(stream.tally().launches, before + 1);  // The step has made the copy.
  EXPECT_EQ(stepped.item(), 1.5F);
  parameters.load({{"weight", full({1, 1, 1, 1}, 7)}});
  EXPECT_EQ(conv2d(x, weight, {}).item(), 7);
}

TEST_P(HalfOps, AttentionOverSeveralTiles) {
  const NoGrad unrecorded;
  for (const Shape& values : {Shape{2, 7, 11, 92}, Shape{2, 7, 11, 192}, Shape{1, 7, 11, 2}}) {
    const bool positions = values[3] == 2;
    const auto on = [&](const Stream& where) {
      const auto tokens = [&](const Shape& shape, uint64_t seed) {
        return to_activations(exact(shape, seed, 3).copy_to(where));
      };
      const int64_t depth = positions ? 128 : values[3];
      return attention(tokens({2, 5, 14, depth}, 1), tokens({2, 7, 11, depth}, 2),
                       positions ? (3000.1F + exact(values, 3)).copy_to(where) : tokens(values, 3));
    };
    const Tensor ours = on(stream);
    EXPECT_EQ(ours.dtype(), positions ? DType::float32 : activation_type(stream));
    EXPECT_LT(relative_error(ours, on(Device::cpu())), positions ? 1e-6 : unit()) << values;
  }
}

TEST_P(HalfOps, ResultsHaveTheTypeOfTheirInputs) {
  const DType half = activation_type(stream);
  const Tensor wide = full({1, 3, 3, 5}, 1, stream);
  const Tensor x = to_activations(wide);
  const Tensor weight = full({5, 1, 1, 5}, 1, stream);
  EXPECT_EQ(x.dtype(), half);
  EXPECT_EQ(x.layout().pitch(), 8);
  EXPECT_TRUE(cast(wide, half).layout().is_dense());
  EXPECT_TRUE(concat({cast(wide, half), cast(wide, half)}).layout().is_dense());
  EXPECT_EQ(conv2d(wide, weight, {}).dtype(), DType::float32);
  EXPECT_TRUE(conv2d(wide, weight, {}).layout().is_dense());
  EXPECT_EQ(conv2d(x, weight, {}).dtype(), half);
  EXPECT_EQ(conv2d(x, weight, {}, {}, {.residual = wide}).dtype(), DType::float32);
  EXPECT_EQ((x * full({5}, 2, stream)).dtype(), half);
  EXPECT_EQ((x + wide).dtype(), DType::float32);
  EXPECT_EQ(concat_activations({x, wide}).dtype(), half);
  EXPECT_EQ(mean(x).dtype(), DType::float32);
}

// Each figure is worked out on paper, for 100 pixels.
TEST_P(HalfOps, ASmallNetworksLaunchesAndBytesAreCounted) {
  const Tensor image = zeros({1, 10, 10, 3}, stream);
  const Tensor first = require_grad(zeros({20, 3, 3, 3}, stream));
  const Tensor bias = zeros({20}, stream);
  const Tensor second = zeros({2, 1, 1, 16}, stream);
  auto expect_cost = [&, last = stream.tally()](int64_t launches, int64_t bytes) mutable {
    EXPECT_EQ(stream.tally().launches - last.launches, launches);
    EXPECT_EQ(stream.tally().bytes - last.bytes, bytes);
    last = stream.tally();
  };
  const Tensor x = to_activations(image);
  expect_cost(1, 1200 + 600);
  const Tensor hidden = conv2d(x, first, bias, {1, 1, 1}, {.activation = Activation::relu()});
  // The weight is rounded. Then come the image, the weight, the bias, the result, and the activation's saved input.
  expect_cost(2, 540 * 6 + 600 + 1080 + 80 + 4000 + 4000);
  const Tensor out = conv2d(hidden.channels(3, 19), second, {}, {}, {.type = DType::float32});
  // The slice is not aligned, so it is repacked first.
  expect_cost(3, 2 * 3200 + 32 * 6 + 3200 + 64 + 800);
  backward(sum(out));
  expect_cost(13, (800 + 4) + 4 + (4 + 4) + (4 + 800) +  // The sum, a fill, its copy, and the sum's gradient.
                      (800 + 400) + 32 * 6 +
                      (400 + 64 + 3200) +     // Rounding it, turning the weight, and the data gradient.
                      2 * 3200 + 600 + 200 +  // Back into the slice, and zeros on either side.
                      3 * 4000 + 2160 + (600 + 4000 + 2 * 2160));  // ReLU, zeros for the weight's gradient, and that.
}

INSTANTIATE_TEST_SUITE_P(Gpus, HalfOps, ::testing::Values(Precision::fp16, Precision::bf16),
                         ::testing::PrintToStringParamName());

TEST(Ops, ACastPassesItsGradientRounded) {
  const Tensor x = require_grad(full({3}, 1, tested()));
  const Tensor half = cast(x, DType::bfloat16);
  backward(cast(half + half, DType::float32), full({3}, 1.001F, tested()));
  EXPECT_EQ(grad(x).to_vector(), std::vector(3, 2.0F));
}

TEST(Ops, JoinsOfManyPartsKeepTheirOrder) {
  std::vector<Tensor> parts;
  std::vector<float> expected;
  for (const int channels : {3, 1, 9, 2, 17, 1, 8, 5}) {
    const std::vector<float> values = parts.emplace_back(random_tensor({1, 1, 1, channels}, parts.size())).to_vector();
    expected.insert(expected.end(), values.begin(), values.end());
  }
  EXPECT_EQ(concat(parts).to_vector(), expected);
}

}  // namespace
}  // namespace kinet::testing
