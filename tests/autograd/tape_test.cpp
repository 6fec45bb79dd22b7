#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/execution/gradient_check.h>
#include <kinet/autograd/ops.h>
#include <kinet/layers/conv.h>
#include <kinet/tests/support/support.h>

#include <cmath>
#include <thread>

namespace kinet::testing {
namespace {

TEST(Tape, IfrnetsResidualBlockWithoutItsCloneGetsTheFullMessage) {
  Parameters parameters(tested(), 1);
  const Scope block = Scope(parameters) / "decoder4" / "convblock" / "1";
  const ConvPrelu conv3(block / "conv3", 48, 48);
  const ConvPrelu conv4(block / "conv4", 32, 32);

  const Tensor y = conv3(random_tensor({6, 2, 3, 48}, 1));
  const Tensor side = y.last_channels(32);
  assign(side, conv4(side));
  const int line = __LINE__ - 1;
  EXPECT_TRUE(fails_with(
      [&] { backward(sum(y)); },
      {text("conv2d (decoder4.convblock.1.conv4.0): backward needs its input [6, 2, 3, 32] as saved at version 1, but "
            "it is now at version 2: assign at tests/autograd/tape_test.cpp:",
            line, " overwrote channels 16..47. Give conv2d a clone(), or write the result to a new tensor.")}));
}

TEST(Tape, AnInPlaceErrorHasTheLinesOfBothCalls) {
  using Call = std::function<Tensor(const Tensor&)>;
  const std::vector<std::pair<int, Call>> savers{{__LINE__, [](const Tensor& x) { return gelu(x); }},
                                                 {__LINE__, [](const Tensor& x) { return clamp(x, 0, 1); }},
                                                 {__LINE__, [](const Tensor& x) { return layer_norm(x, 1); }},
                                                 {__LINE__, [](const Tensor& x) { return max_pool(x); }},
                                                 {__LINE__, [](const Tensor& x) { return matmul(x, x); }},
                                                 {__LINE__, [](const Tensor& x) { return attention(x, x, x); }},
                                                 {__LINE__, [](const Tensor& x) { return splat(x, x); }},
                                                 {__LINE__, [](const Tensor& x) { return correlate(x, x, 1); }},
                                                 {__LINE__, [](const Tensor& x) { return census_loss(x, x, 1); }}};
  for (const auto& [line, saver] : savers) {
    const Tensor x = 2 * require_grad(full({1, 2, 2, 2}, 0.25, tested()));
    const Tensor loss = sum(saver(x));
    fill(x, 1);
    const std::string written = text("tape_test.cpp:", __LINE__ - 1);
    EXPECT_TRUE(fails_with([&] { backward(loss); }, {written, text("tape_test.cpp:", line)})) << line;
  }
}

TEST(Tape, AWriteThroughAnotherViewIsCaught) {
  const Tensor y = sigmoid(require_grad(random_tensor({4, 6}, 1)));
  fill(y.permute({1, 0}).select(0, 2).slice(0, 3, 4), 0);
  EXPECT_TRUE(fails_with([&] { backward(sum(y)); }, {"sigmoid", "its output", "fill at", "Write to a clone()"}));
}

TEST(Tape, UnrecordedWritesAreCaught) {
  const Tensor x = require_grad(random_tensor({3}, 1));
  Tensor loss = sum(x * x);
  {
    const NoGrad unrecorded;
    fill(x, 0);
  }
  EXPECT_TRUE(fails_with([&] { backward(loss); }, {"multiply", "fill at"}));

  loss = sum(x * x);
  x.write_bytes();
  EXPECT_TRUE(fails_with([&] { backward(loss); }, {"multiply", "tape_test.cpp"}));
}

TEST(Tape, AWriteBesideASavedSliceRaisesNoAlarm) {
  const Tensor x = require_grad(full({1, 2, 2, 2}, 3, tested()));
  const Tensor joined = Tensor::empty({1, 2, 2, 4}, tested());
  assign(joined.channels(0, 2), x);
  assign(joined.channels(2, 4), joined.channels(0, 2) * joined.channels(0, 2));
  backward(sum(joined));
  EXPECT_EQ(grad(x).to_vector(), std::vector<float>(8, 7));
}

TEST(Tape, NoGradRecordsNothing) {
  const Tensor x = require_grad(random_tensor({3}, 1));
  const Tensor y = [&] {
    const NoGrad unrecorded;
    return sum(x);
  }();
  EXPECT_FALSE(needs_grad(y));
  EXPECT_TRUE(fails_with([&] { backward(y); }, {"NoGrad"}));
}

TEST(Tape, ARecordedWriteToAParameterIsRefused) {
  const Tensor x = require_grad(random_tensor({3}, 1));
  EXPECT_TRUE(fails_with([&] { fill(x, 0); }, {"collects gradients", "NoGrad"}));
}

TEST(Tape, AResultOfAnEarlierTapeIsRefusedUntilItIsOverwritten) {
  const Tensor x = require_grad(full({3}, 2, tested()));
  const Tensor y = x * 2.0F;
  backward(sum(y));
  EXPECT_TRUE(fails_with([&] { backward(sum(y * x)); }, {"has been run", "detach()"}));
  zero_grad(x);
  fill(y, 5);
  backward(sum(y * x));
  EXPECT_EQ(grad(x).to_vector(), std::vector<float>(3, 5));
}

TEST(Tape, BackwardReleasesWhatItHasPassed) {
  const Tensor x = require_grad(random_tensor({1024}, 1));
  grad(x);
  const size_t before = tested().pool().usage().in_use;
  std::vector<size_t> in_use;
  Tensor y = x;
  for (int i = 0; i < 8; ++i) y = sigmoid(y);
  y = sum(y);
  backward(y, [&] { in_use.push_back(tested().pool().usage().in_use); });
  EXPECT_EQ(in_use.at(1) - in_use.at(6), size_t{5} * 4096);
  y = {};
  EXPECT_EQ(tested().pool().usage().in_use, before);
}

TEST(Tape, EachThreadHasItsOwn) {
  const Tensor x = require_grad(full({1}, 3, tested()));
  const Tensor square = x * x;
  std::thread([] { backward(require_grad(full({1}, 1, tested())) * 2.0F); }).join();
  backward(square);
  EXPECT_EQ(grad(x).item(), 6);
}

TEST(Tape, AnomalyModeNamesTheFirstOpForwardOrBackward) {
  const DetectAnomalies detecting;
  const InLayer layer{LayerName("head")};
  const Tensor one = full({2}, 1, tested());
  EXPECT_TRUE(fails_with<NonFinite>([&] { sigmoid(one / (one - one)); },
                                    {"divide (head) is the first op", "its inputs are finite"}));

  const Tensor loss = sum(one / require_grad(full({2}, 1e-30F, tested())));
  EXPECT_TRUE(fails_with<NonFinite>([&] { backward(loss); }, {"backward of divide (head) is the first op"}));
}

TEST(Tape, TheGradientCheckerAcceptsRightGradients) {
  const Tensor image = random_tensor({1, 4, 5, 3}, 1);
  const Tensor weight = random_tensor({2, 3, 3, 3}, 2, -0.3, 0.3);
  const std::vector<float> before = image.to_vector();
  check_gradients([&] { return sigmoid(conv2d(image, weight, {}, {1, 1, 1})); }, {image, weight});
  EXPECT_EQ(image.to_vector(), before);
}

TEST(Tape, TheGradientCheckerFindsAWrongOne) {
  const Tensor x = random_tensor({5}, 1);
  const auto wrongly_doubled = [&] {
    const Op op("double", {x});
    Tensor out = op.empty(x.shape());
    evaluate(op, {.formula = kernels::Formula::affine, .a = x, .p = 2}, out);
    if (op.recording())
      op.record(out, [input = Op::target(x)](Backward& b) { accumulate(b.accumulate_into(input), b.d_out() * 1.9F); });
    return out;
  };
  EXPECT_TRUE(
      fails_with([&] { check_gradients(wrongly_doubled, {x}); }, {"element 0 of input 1", "finite differences"}));
}

}  // namespace
}  // namespace kinet::testing
