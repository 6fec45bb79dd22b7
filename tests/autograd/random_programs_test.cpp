// Random programs of views and in-place writes, run beside a model in which every element is an immutable number
// with its derivatives. That model is the out-of-place program.
#include <kinet/autograd/ops.h>
#include <kinet/core/base/random.h>
#include <kinet/core/base/walk.h>
#include <kinet/tests/support/support.h>

#include <algorithm>
#include <cmath>
#include <valarray>

namespace kinet::testing {
namespace {

constexpr int64_t leaf_count = 3 * 3 * 4;

struct Dual {
  double value = 0;
  std::valarray<double> slopes = std::valarray<double>(leaf_count);

  Dual operator+(const Dual& other) const { return {value + other.value, slopes + other.slopes}; }
  Dual operator*(const Dual& other) const { return {value * other.value, slopes * other.value + other.slopes * value}; }
};

using Duals = std::vector<Dual>;

class Program {
 public:
  explicit Program(uint64_t seed) : random_(seed), leaf_(require_grad(random_tensor({1, 3, 3, 4}, seed))) {
    Duals elements;
    for (const float value : leaf_.to_vector()) {
      elements.push_back({value});
      elements.back().slopes[elements.size() - 1] = 1;
    }
    keep(leaf_, elements);
    keep(clone(leaf_), elements);
    keep(full(leaf_.shape(), 0.5F, tested()), Duals(leaf_count, {0.5}));
  }

  void take_a_step() {
    Tensor a = pick(0);
    Tensor b = pick(0);
    Tensor target = pick(1);
    trim_alike(a, b, target);
    const auto each = [&](const Tensor& x, const Tensor& y, const auto& combine) {
      Duals result = read(x);
      std::transform(result.begin(), result.end(), read(y).begin(), result.begin(), combine);
      return result;
    };
    switch (random_.below(8)) {
      case 0:
        return keep(a * b, each(a, b, std::multiplies()));
      case 1:
        return keep(a + b, each(a, b, std::plus()));
      case 2:
        return keep(sigmoid(a), each(a, a, logistic));
      case 3:
        return keep(a * b.detach(), each(a, b, [](const Dual& x, const Dual& y) { return x * Dual{y.value}; }));
      case 4:
        assign(target, a);
        return write(target, read(a));
      case 5:
        accumulate(target, a);
        return write(target, each(target, a, std::plus()));
      case 6:
        fill(target, 0.25F);
        return write(target, Duals(target.numel(), {0.25}));
      default:
        return convolve_into_a_slice();
    }
  }

  /// True if the gradient was computed, and was right.
  bool finish() {
    Tensor loss = sum(leaf_);
    Dual expected;
    for (const Dual& element : read(leaf_)) expected = expected + element;
    for (int term = 0; term < 3; ++term) {
      const Tensor x = pick(1);
      const Tensor weights = random_tensor(x.shape(), random_.next());
      loss = loss + sum(x * weights);
      const Duals elements = read(x);
      const std::vector<float> values = weights.to_vector();
      for (size_t i = 0; i < values.size(); ++i) expected = expected + elements[i] * Dual{values[i]};
    }
    EXPECT_NEAR(loss.item(), expected.value, 1e-4 * (1 + std::abs(expected.value)));
    try {
      backward(loss);
    } catch (const Error& error) {
      EXPECT_TRUE(mentions(error.what(), {"as saved at version", "overwrote"}));
      return false;
    }
    const std::vector<float> gradient = grad(leaf_).to_vector();
    const double limit = 1e-5 * (1 + std::abs(expected.slopes).max());
    for (size_t i = 0; i < gradient.size(); ++i) EXPECT_NEAR(gradient[i], expected.slopes[i], limit) << "element " << i;
    return true;
  }

 private:
  static Dual logistic(const Dual& x, const Dual& /*same*/) {
    const double y = 1 / (1 + std::exp(-x.value));
    return {y, x.slopes * (y * (1 - y))};
  }

  // Tensor 0 is the leaf, which may not be written.
  Tensor pick(int64_t first) {
    const Tensor& tensor = tensors_[first + random_.below(std::ssize(tensors_) - first)];
    return random_.chance(0.2) ? tensor.permute({0, 2, 1, 3}) : tensor;
  }

  Tensor anywhere(const Tensor& x, int axis, int64_t length) {
    const int64_t begin = random_.below(x.size(axis) - length + 1);
    return x.slice(axis, begin, begin + length);
  }

  void trim_alike(Tensor& a, Tensor& b, Tensor& c) {
    for (int axis = 1; axis < 4; ++axis) {
      const int64_t most = std::min({a.size(axis), b.size(axis), c.size(axis)});
      const int64_t length = random_.chance(0.6) ? most : 1 + random_.below(most);
      for (Tensor* x : {&a, &b, &c}) *x = anywhere(*x, axis, length);
    }
  }

  // One channel, times one element of the leaf, straight into a channel of another full-size tensor or the same one.
  void convolve_into_a_slice() {
    const Tensor x = anywhere(tensors_[random_.below(3)], 3, 1);
    const Tensor target = anywhere(tensors_[1 + random_.below(2)], 3, 1);
    if (overlaps(x, target)) return;
    const Tensor weight = anywhere(anywhere(anywhere(leaf_, 1, 1), 2, 1), 3, 1);
    conv2d(x, weight, {}, {}, {.into = target});
    Duals result = read(x);
    for (Dual& element : result) element = element * read(weight)[0];
    write(target, result);
  }

  Dual& element(const Tensor& view, int64_t index) {
    const Walk<1> walk(view.shape(), {view.layout().strides});
    return contents_.at(view.storage().get()).at(view.layout().offset + walk.at(index).of[0]);
  }

  Duals read(const Tensor& view) {
    Duals result;
    for (int64_t i = 0; i < view.numel(); ++i) result.push_back(element(view, i));
    return result;
  }

  void write(const Tensor& view, const Duals& values) {
    for (int64_t i = 0; i < view.numel(); ++i) element(view, i) = values[i];
  }

  void keep(const Tensor& tensor, const Duals& values) {
    tensors_.push_back(tensor);
    contents_[tensor.storage().get()] = values;
  }

  Random random_;
  Tensor leaf_;
  std::vector<Tensor> tensors_;
  std::map<const Storage*, Duals> contents_;
};

TEST(RandomPrograms, GiveTheOutOfPlaceGradientOrTheVersionError) {
  const int programs = tested().device().is_cuda() ? 300 : 3000;
  int differentiated = 0;
  for (int seed = 0; seed < programs && !HasFailure(); ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    Program program(seed);
    for (int step = 0; step < 2 + seed % 12; ++step) program.take_a_step();
    differentiated += program.finish() ? 1 : 0;
  }
  // Neither outcome is so rare that the test would say nothing about it.
  EXPECT_GT(differentiated, programs / 2);
  EXPECT_LT(differentiated, programs * 9 / 10);
}

}  // namespace
}  // namespace kinet::testing
