// Ordinary programs in which a runtime can easily give a wrong value and no error.
#include <kinet/runtime.h>
#include <kinet/tests/support/support.h>

#include <cmath>
#include <locale>
#include <thread>

namespace kinet::testing {
namespace {

Tensor value(float number) { return full({1}, number, tested()); }
Tensor leaf(float number) { return require_grad(value(number)); }
std::string this_line(SourceLine line = SourceLine::here()) { return text("silent_faults_test.cpp:", line.line); }

class OwnTraining : public ::testing::Test {
 protected:
  Parameters parameters{tested(), 1};
  const Tensor w = parameters.add("body.w", {1}, {1});
  const Tensor v = parameters.add("head.v", {1}, {1});
  const OptimizerOptions sgd{.kind = OptimizerKind::sgd, .momentum = 0};
};

TEST_F(OwnTraining, ASecondOptimiserLeavesTheFirstWorking) {
  const Optimizer first(parameters, sgd);
  const Optimizer second(parameters, sgd);
  backward(sum(w * w));
  first.step(0.1);
  EXPECT_FLOAT_EQ(w.item(), 0.8F);
  second.step(0.1);
  EXPECT_FLOAT_EQ(w.item(), 0.6F);
}

TEST_F(OwnTraining, AViewThatWasTakenUnderNoGradIsAConstant) {
  const Tensor h = concat({w * w, v * v}, 0);
  const Tensor target = [&] {
    const NoGrad unrecorded;
    return h.slice(0, 1, 2);
  }();
  backward(sum(h.slice(0, 0, 1) * target));
  EXPECT_EQ(grad(w).item(), 2);
  EXPECT_EQ(grad(v).item(), 0);
}

TEST_F(OwnTraining, ACheckpointedFunctionMaySliceAParameter) {
  backward(sum(checkpoint([&](const std::vector<Tensor>& x) { return x[0] * w.slice(0, 0, 1); }, {value(3)})));
  EXPECT_EQ(grad(w).item(), 3);
}

TEST_F(OwnTraining, ALeafThatIsASliceGetsItsOwnGradientAlone) {
  const Tensor x = full({3}, 2, tested());
  const Tensor part = x.slice(0, 0, 2);
  require_grad(part);
  backward(sum(part * part) + sum(x * 10));
  EXPECT_EQ(grad(part).to_vector(), (std::vector<float>{4, 4}));
  EXPECT_FALSE(needs_grad(x));
}

TEST_F(OwnTraining, TheInputOrTheOutputOfReluMayChange) {
  const Tensor h = concat({w * -2, v * 4}, 0);
  const Tensor y = relu(h);
  accumulate(h, y);
  accumulate(y, full({2}, 5, tested()));
  backward(sum(h * h) + sum(y));
  EXPECT_EQ(grad(w).item(), 8);
  EXPECT_EQ(grad(v).item(), 132);
}

TEST_F(OwnTraining, EachParameterCountsItsOwnUpdatesAlsoAfterLoading) {
  const auto step = [&](const Optimizer& optimizer) {
    optimizer.zero_grad();
    backward(sum(w + v));
    optimizer.step(0.125);
  };
  const Optimizer first(parameters, {});
  parameters.freeze("head");
  for (int i = 0; i < 4; ++i) step(first);
  parameters.freeze("head", false);
  NamedTensors state = first.state();
  EXPECT_EQ(state.at("body.w.step").item(), 4);
  // Adam moves a parameter by the rate in each step of a constant gradient, if its count is right.
  for (const bool from_first_release : {false, true}) {
    if (from_first_release) std::erase_if(state, [](const auto& entry) { return entry.first.ends_with(".step"); });
    const Optimizer second(parameters, {});
    second.load(state);
    const float before = w.item();
    const float unfrozen = v.item();
    step(second);
    EXPECT_NEAR(before - w.item(), 0.125, 1e-5);
    EXPECT_NEAR(unfrozen - v.item(), 0.125, 1e-5);
  }
}

TEST_F(OwnTraining, ALossThatWasNotScaledIsRefused) {
  const Optimizer optimizer(parameters, {.scale_loss = true});
  backward(sum(w));
  EXPECT_TRUE(fails_with([&] { optimizer.step(1); }, {"loss_gradient"}));
}

TEST_F(OwnTraining, AStepThatWasSkippedUnseenIsReported) {
  const auto steps = [&](const Optimizer& optimizer, bool watched) {
    for (int i = 0; i < 3; ++i) {
      optimizer.zero_grad();
      backward(sum(w * value(NAN)));
      optimizer.step(1);
      EXPECT_TRUE(!watched || Optimizer::read_result(optimizer.result().copy_to(Device::cpu())).skipped);
      tested().synchronize();
    }
  };
  EXPECT_TRUE(fails_with<NonFinite>([&] { steps(Optimizer(parameters, sgd), false); }, {"NaN", "skip_nonfinite"}));
  steps(Optimizer(parameters, sgd), true);
  steps(Optimizer(parameters, {.skip_nonfinite = true}), false);
  EXPECT_EQ(w.item(), 1);
}

TEST_F(OwnTraining, ABadIndexIsReportedOnceAtTheNextWait) {
  EXPECT_TRUE(fails_with([&] { index_select(w, 0, value(7)).to_vector(); }, {"index_select", "index 7"}));
  EXPECT_EQ(index_select(w, 0, value(0)).item(), 1);
}

TEST_F(OwnTraining, AGradientThatWasSetByHandIsApplied) {
  const Optimizer optimizer(parameters, {.kind = OptimizerKind::sgd, .weight_decay = 1});
  optimizer.zero_grad();
  fill(grad(w), 2);
  optimizer.step(0.1);
  EXPECT_FLOAT_EQ(w.item(), 0.7F);
  EXPECT_EQ(v.item(), 1);
}

TEST_F(OwnTraining, AnOptimisersWritesHaveTheirOwnCure) {
  const Optimizer optimizer(parameters, sgd);
  backward(sum(w * w));
  const auto [early, line] = std::pair(sum(w * v), this_line());
  optimizer.step(0.1);
  EXPECT_TRUE(fails_with([loss = early] { backward(loss); }, {"Call backward before the optimizer step", line}));
  const Tensor loss = sum(leaf(1) * grad(w));
  optimizer.zero_grad();
  EXPECT_TRUE(fails_with([&] { backward(loss); }, {"optimizer zero_grad"}));
}

TEST_F(OwnTraining, AFrozenParameterStaysAndCanBeThawed) {
  const Optimizer optimizer(parameters, {.weight_decay = 0.5});
  for (const bool frozen : {true, false}) {
    parameters.freeze("body", frozen);
    optimizer.zero_grad();
    backward(sum(w * v));
    optimizer.step(0.1);
    EXPECT_EQ(w.item() == 1, frozen);
    EXPECT_LT(v.item(), 1);
  }
  EXPECT_TRUE(fails_with([&] { parameters.freeze("bod"); }, {"no parameter", "bod", "body.w"}));
}

TEST_F(OwnTraining, EachGroupHasItsRateAndDecay) {
  const Optimizer optimizer(parameters, {.kind = OptimizerKind::sgd, .groups = {{"head", 3, 1}}});
  backward(sum(w * v));
  optimizer.step(0.1);
  EXPECT_FLOAT_EQ(w.item(), 0.9F);
  EXPECT_FLOAT_EQ(v.item(), 0.4F);
}

TEST_F(OwnTraining, LoadingReportsWhatDidNotFit) {
  const TemporaryFolder folder;
  parameters.add("tail", {2}, {});
  write_safetensors(folder / "a.safetensors",
                    {.tensors = {{"net.body.w", full({1}, 5)}, {"net.tail", zeros({3})}, {"net.more", zeros({1})}}});
  EXPECT_TRUE(fails_with([&] { load_weights(parameters, folder / "a.safetensors", {.prefix = "net."}); },
                         {"a.safetensors", "head.v", "more", "tail", ".strict"}));
  EXPECT_EQ(w.item(), 1);
  const LoadReport report = load_weights(parameters, folder / "a.safetensors", {.strict = false, .prefix = "net."});
  EXPECT_EQ(w.item(), 5);
  EXPECT_EQ(report.missing, std::vector<std::string>{"head.v"});
  EXPECT_EQ(report.unexpected, std::vector<std::string>{"more"});
  EXPECT_TRUE(mentions(report.mismatched.at(0), {"tail", "[2]", "[3]"}));
}

TEST_F(OwnTraining, ABatchNormTrainsAfterEvaluation) {
  const BatchNorm norm(Scope(parameters) / "norm", 2);
  const Tensor x = random_tensor({2, 3, 3, 2}, 1);
  const Tensor evaluated = sum(norm(x, Phase::inference));
  backward(sum(norm(x, Phase::training)) + evaluated);
  EXPECT_EQ(grad(parameters.list().back().value).to_vector(), (std::vector<float>{36, 36}));
}

TEST_F(OwnTraining, ACheckpointGivesTheSameGradientsWithTheSameDropout) {
  const Tensor x = require_grad(random_tensor({64}, 1));
  const CustomForward block = [&](const std::vector<Tensor>& in) { return sin(dropout(in[0] * w)); };
  manual_seed(3);
  backward(sum(block({x})));
  const Tensor d_x = clone(grad(x));
  const float d_w = grad(w).item();
  manual_seed(3);
  backward(sum(checkpoint(block, {x})));
  EXPECT_LT(relative_error(grad(x), 2 * d_x), 1e-6);
  EXPECT_FLOAT_EQ(grad(w).item(), 2 * d_w);
  const Tensor outside = x * 2;
  EXPECT_TRUE(
      fails_with([&] { checkpoint([&](const auto& in) { return in[0] * outside; }, {x}); }, {"one of the inputs"}));
}

TEST(Tape, AParameterWithoutValuesIsNamed) {
  Parameters parameters(tested(), std::nullopt);
  const Linear layer(Scope(parameters) / "fc", 2, 2);
  EXPECT_TRUE(fails_with([&] { layer(zeros({1, 2}, tested())); }, {"fc.", "has no values", "seed"}));
}

TEST(CpuTape, AWriteThroughAKeptPointerReachesTheConvolution) {
  const Tensor w = zeros({1, 1, 1, 1});
  auto* kept = static_cast<float*>(w.write_bytes());
  for (const float number : {1.0F, 2.0F}) {
    *kept = number;
    EXPECT_EQ(conv2d(full({1, 1, 1, 1}, 1), w, {}).item(), number);
  }
}

TEST(Tape, CopiesAndCastsPassGradients) {
  const Tensor x = leaf(1);
  const Tensor moved = x.copy_to(Stream::create(Device::cpu(), {.threads = 1})) * 2;
  backward(sum(moved.copy_to(tested())) + sum(cast(cast(x, DType::float16), DType::float32) * 4));
  EXPECT_EQ(grad(x).item(), 6);
}

TEST(Tape, AWriteThroughDetachGoesStraightThrough) {
  const Tensor x = leaf(1);
  const Tensor y = x * 2;
  assign(y.detach(), clamp(y.detach(), 0, 1));
  backward(sum(y));
  EXPECT_EQ(grad(x).item(), 2);
}

TEST(Tape, ADetachedTensorHasAGradientOfItsOwn) {
  const Tensor x = leaf(1);
  const Tensor other = require_grad(x.detach());
  backward(sum(x) + sum(other * 10));
  EXPECT_EQ(grad(x).item(), 1);
  EXPECT_EQ(grad(other).item(), 10);
}

TEST(Tape, ReluStopsInfinity) {
  EXPECT_EQ(relu(value(-INFINITY)).item(), 0);
  const Tensor x = require_grad(full({1, 1, 1, 1}, -1, tested()));
  const Tensor fused = conv2d(x, full({1, 1, 1, 1}, 1, tested()), {}, {}, {.activation = Activation::relu()});
  backward(sum(inverse_root(relu(x)) + inverse_root(fused)));
  EXPECT_EQ(grad(x).item(), 0);
}

TEST(Tape, TwoGraphsAreIndependentAndOneCanBeRetained) {
  const Tensor a = leaf(1);
  const Tensor b = leaf(2);
  const Tensor of_a = sum(a * a);
  const Tensor of_b = sum(b * b);
  backward(of_a);
  backward(of_b, {.retain_graph = true});
  backward(of_b);
  EXPECT_EQ(grad(b).item(), 8);
  EXPECT_TRUE(fails_with([&] { backward(of_b); }, {"has been run", "retain_graph"}));
}

TEST(CpuTape, AGraphThatNobodyHoldsIsFreedHoweverLong) {
  const Stream stream = Stream::create(Device::cpu(), {.threads = 1});
  const Tensor w = require_grad(full({16}, 1, stream));
  const auto before = stream.pool().usage().in_use;
  {
    Tensor x = w;
    for (int i = 0; i < 30'000; ++i) x = sigmoid(x);
  }
  EXPECT_EQ(stream.pool().usage().in_use, before);
}

TEST(CpuTape, ThreadsThatShareAParameterLoseNoGradient) {
  const Tensor w = require_grad(full({1000}, 1));
  const auto work = [&] {
    for (int i = 0; i < 200; ++i) backward(sum(w * w));
  };
  {
    const std::jthread first(work);
    const std::jthread second(work);
  }
  EXPECT_EQ(grad(w).to_vector(), std::vector<float>(1000, 800));
}

TEST(Tape, ACustomOpMaySaveWhatItComputedButNotOverwriteItsInput) {
  const Tensor x = leaf(2);
  const auto cube = [](const std::vector<Tensor>& in, std::vector<Tensor>& saved) {
    return saved.emplace_back(in[0] * in[0]) * in[0];
  };
  backward(custom_op_saving("cube", {x}, cube,
                            [](const CustomContext& op) { return std::vector{3 * op.saved(0) * op.d_output()}; }));
  EXPECT_EQ(grad(x).item(), 12);
  const auto triple = [](const std::vector<Tensor>& in) { return assign(in[0], in[0] * 3), in[0]; };
  EXPECT_TRUE(fails_with(
      [&] {
        custom_op("triple", {clone(x)}, triple, [](const CustomContext& op) { return std::vector{op.d_output()}; });
      },
      {"triple", "overwrote input 0"}));
}

TEST(Tape, ErrorsGiveTheForwardLine) {
  const Tensor x = clone(require_grad(zeros({1, 4, 4, 2}, tested())));
  const auto [root, line] = std::pair(sqrt(x), this_line());
  const Tensor loss = sum(root * 0);
  EXPECT_TRUE(fails_with([&] { backward(loss, {.detect_anomalies = true}); }, {"sqrt", "forward pass", line}));
  const auto [square, saver] = std::pair(x * x, this_line());
  const std::string writer = (fill(x.slice(1, 1, 3), 1), this_line());
  EXPECT_TRUE(fails_with([y = square] { backward(sum(y)); }, {saver, writer, "rows 1..2"}));
}

TEST(Ops, DividingByANumberIsExact) {
  for (int n = 1; n < 256; ++n) EXPECT_EQ((value(static_cast<float>(n)) / static_cast<float>(n)).item(), 1) << n;
}

TEST(Locale, OfTheApplicationReachesNoFile) {
  struct Grouping : std::numpunct<char> {
    char do_thousands_sep() const override { return '.'; }
    char do_decimal_point() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  const TemporaryFolder folder;
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Grouping));
  write_image(folder / "a.ppm", Image({1280, 8}));
  EXPECT_EQ(text(1234.5), "1234.5");
  EXPECT_EQ(read_image(folder / "a.ppm").size().width, 1280);
  std::locale::global(before);
}

}  // namespace
}  // namespace kinet::testing
