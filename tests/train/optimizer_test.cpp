#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/optim/optimizer.h>

#include <Eigen/Core>
#include <cmath>

namespace kinet::testing {
namespace {

/// The loss is the sum of cubes of `used`. `unused` lies before it in the flat block and gets no gradient.
struct Cubes {
  Parameters parameters{tested(), 1};
  Tensor unused = parameters.add("unused", {3}, {0, 1});
  Tensor used = parameters.add("used", {2, 3, 5, 7}, {0, 1});
  Optimizer optimizer;

  explicit Cubes(const OptimizerOptions& options) : optimizer(parameters, options) {}

  UpdateResult step(double rate, float factor = 1) const {
    optimizer.zero_grad();
    backward(sum(used * used * used) * factor);
    optimizer.step(rate);
    return Optimizer::read_result(optimizer.result());
  }
};

// The algorithms as PyTorch's manual states them.
void expect_textbook_steps(const OptimizerOptions& o) {
  const Cubes cubes(o);
  const std::vector<float> unused = cubes.unused.to_vector();
  const std::vector<float> start = cubes.used.to_vector();
  std::vector<double> weights(start.begin(), start.end());
  std::vector<double> first(weights.size());
  std::vector<double> second(weights.size());
  for (int step = 1; step <= 4; ++step) {
    const double rate = 0.01 * step;
    double norm = 0;
    for (const double w : weights) norm = std::hypot(norm, 3 * w * w);
    EXPECT_NEAR(cubes.step(rate).gradient_norm, norm, 1e-5 * norm);
    for (size_t i = 0; i < weights.size(); ++i) {
      double& w = weights[i];
      double g = 3 * w * w * (o.max_norm > 0 ? std::min(1.0, o.max_norm / (norm + 1e-6)) : 1);
      o.kind == OptimizerKind::adamw ? w *= 1 - rate* o.weight_decay : g += o.weight_decay * w;
      if (o.kind == OptimizerKind::sgd) {
        w -= rate * (first[i] = o.momentum * first[i] + g);
        continue;
      }
      first[i] = o.momentum * first[i] + (1 - o.momentum) * g;
      second[i] = o.beta2 * second[i] + (1 - o.beta2) * g * g;
      w -= rate * first[i] / (1 - std::pow(o.momentum, step)) /
           (std::sqrt(second[i] / (1 - std::pow(o.beta2, step))) + o.epsilon);
    }
  }
  const Tensor expected = Tensor::from(std::vector<float>(weights.begin(), weights.end()), cubes.used.shape());
  EXPECT_LE(relative_error(cubes.used, expected), 1e-5);
  EXPECT_EQ(cubes.unused.to_vector(), unused);
}

TEST(Ops, AdamW) { expect_textbook_steps({.kind = OptimizerKind::adamw, .weight_decay = 0.3}); }
TEST(Ops, Adam) {
  expect_textbook_steps({.kind = OptimizerKind::adam, .momentum = 0.8, .beta2 = 0.9, .weight_decay = 0.3});
}
TEST(Ops, SgdWithClipping) { expect_textbook_steps({.kind = OptimizerKind::sgd, .weight_decay = 0.1, .max_norm = 2}); }

// As Jordan and colleagues state it.
Eigen::MatrixXd textbook_direction(const Eigen::MatrixXd& momentum) {
  Eigen::MatrixXd x = momentum.normalized();
  for (int i = 0; i < 5; ++i) {
    const Eigen::MatrixXd gram = x.lazyProduct(x.transpose());
    const Eigen::MatrixXd once = gram.lazyProduct(x);
    x = 3.4445 * x - 4.775 * once + 2.0315 * gram.lazyProduct(once);
  }
  return x;
}

TEST(Ops, MuonOrthogonalisesMatricesAndIsAdamWForTheRest) {
  for (const Shape& shape : {Shape{4, 3, 3, 2}, Shape{9, 5}}) {
    Parameters parameters(tested(), 1);
    const Tensor unused = parameters.add("unused", {3, 3}, {0, 1});
    const Tensor matrix = parameters.add("matrix", shape, {0, 1});
    const Tensor vector = parameters.add("used", {210}, {0, 1});
    const Optimizer optimizer(parameters, {.kind = OptimizerKind::muon, .weight_decay = 0.3});
    const Cubes adamw({.weight_decay = 0.3});
    load_from_file_order(vector, adamw.used.copy_to(Device::cpu()).reshape({210}));
    const auto transposed = [&] {
      const std::vector<float> values = matrix.to_vector();
      return Eigen::MatrixXf::Map(values.data(), matrix.numel() / shape[0], shape[0]).cast<double>().eval();
    };
    const std::vector<float> untouched = unused.to_vector();
    Eigen::MatrixXd expected = transposed();
    Eigen::MatrixXd momentum = 0 * expected;
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      backward(sum(matrix * matrix * matrix) + sum(vector * vector * vector));
      optimizer.step(0.05);
      adamw.step(0.05);
      momentum = 0.9 * momentum + 3 * expected.cwiseAbs2();
      const double length = 0.2 * std::sqrt(std::max(expected.rows(), expected.cols()));
      expected = (1 - 0.05 * 0.3) * expected - 0.05 * length * textbook_direction(momentum);
    }
    EXPECT_LE((transposed() - expected).norm(), 1e-5 * expected.norm()) << shape;
    EXPECT_LE(relative_error(vector, adamw.used.reshape({210})), 1e-6);
    EXPECT_EQ(unused.to_vector(), untouched);
  }
}

// A GPU pads these to one shape, and replays the later steps.
TEST(Ops, MuonMovesEachOfManyMatricesAsIfItWereAlone) {
  const std::vector<Shape> shapes{{7, 3, 3, 2}, {7, 18}, {21, 5}, {1, 6}, {3, 3}};
  const auto trained = [&](size_t first, size_t end) {
    Parameters parameters(tested(), 1);
    std::vector<Tensor> weights;
    for (size_t i = first; i < end; ++i) weights.push_back(parameters.add(text("weight", i), shapes[i], {0, 1}));
    const Optimizer optimizer(parameters,
                              {.kind = OptimizerKind::muon, .weight_decay = 0.1, .graphs = end > first + 1});
    for (int step = 0; step < 8; ++step) {
      optimizer.zero_grad();
      for (size_t i = first; i < end; ++i) {
        const Tensor& weight = weights[i - first];
        if (i != 1 || step != 5) backward(sum(weight * weight * weight));  // One misses a step.
      }
      optimizer.step(0.01 * step);
    }
    return weights;
  };
  const std::vector<Tensor> together = trained(0, shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) EXPECT_LT(relative_error(together[i], trained(i, i + 1)[0]), 1e-5) << i;
}

TEST(Ops, AStepWithANonFiniteGradientChangesNothing) {
  for (const OptimizerKind kind : {OptimizerKind::adamw, OptimizerKind::muon}) {
    const Cubes disturbed({.kind = kind, .weight_decay = 0.1});
    const Cubes calm({.kind = kind, .weight_decay = 0.1});
    EXPECT_TRUE(disturbed.step(0.1, NAN).skipped);
    EXPECT_FALSE(disturbed.step(0.1).skipped);
    calm.step(0.1);
    EXPECT_EQ(disturbed.used.to_vector(), calm.used.to_vector());
  }
}

TEST(OptimizerState, CarriesARunOnExactly) {
  for (const OptimizerKind kind : {OptimizerKind::adamw, OptimizerKind::sgd, OptimizerKind::muon}) {
    const Cubes original({.kind = kind});
    const Cubes resumed({.kind = kind});
    original.step(0.01);
    resumed.parameters.load(original.parameters.state());
    resumed.optimizer.load(original.optimizer.state());
    original.step(0.01);
    resumed.step(0.01);
    EXPECT_EQ(resumed.used.to_vector(), original.used.to_vector());
  }
}

TEST(OptimizerState, AStepBetweenForwardAndBackwardIsAVersionError) {
  const Cubes cubes({});
  const Tensor loss = sum(cubes.used * cubes.used);
  cubes.optimizer.step(0.1);
  EXPECT_TRUE(fails_with([&] { backward(loss); }, {"multiply", "optimizer step"}));
}

TEST(OptimizerState, ALossScaleCancelsOutGrowsAndIsNotLoweredBelowOne) {
  Parameters parameters(tested(), 1);
  const Tensor weight = parameters.add("weight", {1}, {});
  const Optimizer optimizer(parameters, {.kind = OptimizerKind::sgd, .momentum = 0, .scale_loss = true});
  const auto step = [&](float slope) {
    optimizer.zero_grad();
    const Tensor loss = sum(slope * weight);
    backward(loss, optimizer.loss_gradient(loss));
    optimizer.step(1);
    return Optimizer::read_result(optimizer.result());
  };
  const auto set_scale = [&](float scale, float sound_steps) {
    NamedTensors state = optimizer.state();
    state.at("loss_scale") = cast(Tensor::from(std::array{scale, sound_steps}, {2}), DType::float64);
    optimizer.load(state);
  };
  EXPECT_EQ(step(3).gradient_norm, 3);
  EXPECT_EQ(weight.item(), -3);
  set_scale(2, 498);
  EXPECT_EQ(step(1).loss_scale, 2);
  EXPECT_EQ(step(1).loss_scale, 4);
  EXPECT_EQ(weight.item(), -5);
  for (const double scale : {2, 1, 1}) {
    const double before = Optimizer::read_result(optimizer.result()).loss_scale;
    const UpdateResult result = step(INFINITY);
    EXPECT_TRUE(result.skipped);
    EXPECT_EQ(result.overflowed, before > 1);
    EXPECT_EQ(result.loss_scale, scale);
  }
  EXPECT_EQ(weight.item(), -5);
}

}  // namespace
}  // namespace kinet::testing
