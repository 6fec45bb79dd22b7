// On the CPU, results that are cheap to compute are not kept for backward.
#include <kinet/layers/parameters.h>
#include <kinet/tests/autograd/op_harness.h>

namespace kinet::testing {
namespace {

class Recomputing : public ::testing::Test {
 protected:
  Tensor parameter(const Shape& shape) {
    return leaves.emplace_back(require_grad(seeded_uniform("values", shape, {0, 1}, leaves.size()).copy_to(stream)));
  }
  Tensor take_gradients() const {
    Tensors flat;
    for (const Tensor& leaf : leaves) flat.push_back(clone(grad(leaf)).reshape({leaf.numel()})), zero_grad(leaf);
    return concat(flat);
  }
  size_t in_use() const { return stream.pool().usage().in_use; }

  Stream stream = Stream::create(Device::cpu(), {.threads = 2});
  Tensors leaves;
  const Tensor x = parameter({2, 16, 16, 8});
  const Tensor filters = parameter({8, 1, 1, 8});
  const Tensor slopes = parameter({8});
};

TEST_F(Recomputing, FreesTheResultAndGivesTheSameGradients) {
  const Tensor taps = parameter({8, 3, 3, 1});
  const std::vector<std::function<Tensor()>> ops{
      [&] { return conv2d(x, filters, slopes, {}, {.activation = Activation::prelu(slopes)}); },
      [&] { return gelu(x); }, [&] { return layer_norm(x, 1e-5F); },
      [&] { return relu(batch_norm(x, 1e-5F, slopes, slopes).out); },
      [&] { return depthwise_conv2d(x, taps, slopes, x); }};
  for (size_t i = 0; i < ops.size(); ++i) {
    Tensor held = ops[i]();
    backward(sum(held * held));
    const Tensor expected = take_gradients();
    held = ops[i]();
    const Tensor loss = sum(held * held);
    const size_t before = in_use();
    held = {};
    EXPECT_EQ(before - in_use(), 4 * x.numel()) << i;
    backward(loss, BackwardOptions{.retain_graph = true});
    EXPECT_EQ(relative_error(take_gradients(), expected), 0) << i;
    backward(loss);
    EXPECT_EQ(relative_error(take_gradients(), expected), 0) << i;
  }
}

TEST_F(Recomputing, AResultThatWasChangedIsKept) {
  Tensor y = gelu(x);
  fill(y.channels(0, 4), 2);
  const Tensor expected = sum(y.detach(), {0, 1, 2}).reshape({8});
  const Tensor loss = sum(y * slopes);
  y = {};
  backward(loss);
  EXPECT_LT(relative_error(grad(slopes), expected), 1e-6);
}

// As a discriminator does with a generator's picture, after the generator's step.
TEST_F(Recomputing, ADetachedResultOutlivesAChangeOfItsOpsInputs) {
  Tensor y = gelu(x);
  const Tensor expected = sum(y.detach(), {0, 1, 2}).reshape({8});
  const Tensor loss = sum(y.detach() * slopes);
  y = {};
  (NoGrad(), fill(x, 0));
  backward(loss);
  EXPECT_LT(relative_error(grad(slopes), expected), 1e-6);
}

TEST_F(Recomputing, AChangedInputIsStillNamed) {
  const Tensor loss = sum(gelu(x) * slopes);
  (NoGrad(), fill(x, 0));
  EXPECT_TRUE(fails_with([&] { backward(loss); }, {"gelu", "backward needs its input", "fill"}));
}

TEST_F(Recomputing, AResultThatIsHeldAfterBackwardHoldsNothingElse) {
  const auto step = [&] {
    Tensor y = conv2d(x, filters, {}, {}, {.activation = Activation::relu()});
    backward(sum(y * y));
    return y;
  };
  step();
  const size_t before = in_use();
  const Tensor held = step();
  EXPECT_EQ(in_use() - before, 4 * held.numel());
}

}  // namespace
}  // namespace kinet::testing
