#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

using Floats = std::vector<float>;
Tensor leaf_of(const Floats& values) { return require_grad(Tensor::from(values, {std::ssize(values)}, tested())); }

TEST(Hooks, ARetainedGradientHasEveryUseAndAddsUp) {
  const Tensor w = leaf_of({1, 2});
  const Tensor y = 3 * w;
  EXPECT_TRUE(fails_with([&] { grad(y); }, {"retain_grad()"}));
  const Tensor before = sum(y * y);
  retain_grad(y);
  retain_grad(y);
  retain_grad(w);
  const Tensor loss = before + sum(y);
  backward(loss, {.retain_graph = true});
  EXPECT_EQ(grad(y).to_vector(), (Floats{7, 13}));
  backward(loss);
  EXPECT_EQ(grad(y).to_vector(), (Floats{14, 26}));
  EXPECT_EQ(grad(w).to_vector(), (Floats{42, 78}));
  zero_grad(y);
  EXPECT_EQ(grad(y).to_vector(), (Floats{0, 0}));
}

TEST(Hooks, RunInOrderAndChangeWhatGoesOn) {
  const Tensor w = leaf_of({1, 2});
  const Tensor y = 3 * w;
  Tensor seen;
  retain_grad(y);
  register_hook(y, [](const Tensor& gradient) { return clamp(gradient, 0, 10); });
  register_hook(y, [&](const Tensor& gradient) { seen = gradient; });
  register_hook(y, [](const Tensor& gradient) { return -gradient; });
  backward(sum(y * y));
  EXPECT_EQ(seen.to_vector(), (Floats{6, 10}));
  EXPECT_EQ(grad(y).to_vector(), (Floats{-6, -10}));
  EXPECT_EQ(grad(w).to_vector(), (Floats{-18, -30}));
}

TEST(Hooks, FollowAPartPastWritesToItsStorage) {
  const Tensor w = leaf_of({1, 2});
  const Tensor both = zeros({4}, tested());
  const Tensor front = both.slice(0, 0, 2);
  assign(front, w);
  const Tensor early = sum(5 * front);
  assign(both.slice(0, 2, 4), w);
  retain_grad(front);
  const Tensor late = sum(2 * both);
  assign(front, 7 * w);
  backward(early + late + sum(both));
  EXPECT_EQ(grad(front).to_vector(), (Floats{7, 7}));
  EXPECT_EQ(grad(w).to_vector(), (Floats{17, 17}));
}

TEST(Hooks, SayWhyTheyCannotRun) {
  const Tensor w = leaf_of({1, 2});
  const auto nothing = [](const Tensor&) {};
  EXPECT_TRUE(fails_with([&] { register_hook(w, nothing); }, {"leaf", "clone()"}));
  EXPECT_TRUE(fails_with([&] { retain_grad(w.detach()); }, {"needs no gradient"}));
  const Tensor y = 3 * w;
  register_hook(y, [](const Tensor& gradient) { return sum(gradient); });
  EXPECT_TRUE(fails_with([&] { backward(sum(y)); }, {"hook", "[2]", "hooks_test.cpp", "same shape"}));
  EXPECT_TRUE(fails_with([&] { register_hook(y, nothing); }, {"before backward"}));
}

}  // namespace
}  // namespace kinet::testing
