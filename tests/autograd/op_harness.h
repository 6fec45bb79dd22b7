#pragma once

#include <kinet/autograd/ops.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {

/// A dense array of doubles, for the naive twins of the ops.
struct Array {
  Shape shape;
  std::vector<double> values;

  explicit Array(const Shape& size, double value = 0) : shape(size), values(size.numel(), value) {}

  /// Four axes, of which the array has the last few. An axis of size 1 is broadcast.
  int64_t size(int axis) const { return axis - 4 >= -shape.rank() ? shape[axis - 4] : 1; }
  double& operator()(int64_t n, int64_t y, int64_t x, int64_t c) { return values.at(index({n, y, x, c})); }
  double operator()(int64_t n, int64_t y, int64_t x, int64_t c) const { return values.at(index({n, y, x, c})); }
  /// 0 outside the image.
  double or_zero(int64_t n, int64_t y, int64_t x, int64_t c) const {
    return y >= 0 && y < size(1) && x >= 0 && x < size(2) ? (*this)(n, y, x, c) : 0;
  }

  using Visit = std::function<void(int64_t n, int64_t y, int64_t x, int64_t c)>;
  void for_each(const Visit& visit) const;

  using Element = std::function<double(int64_t n, int64_t y, int64_t x, int64_t c)>;
  static Array of(const Shape& shape, const Element& element);

 private:
  size_t index(const std::array<int64_t, 4>& position) const;
};

struct Input {
  Shape shape;
  double low = -1;
  double high = 1;
  bool constant = false;  ///< The op gives it no gradient.
};

struct ConvCase {
  Shape image, weight;
  ConvGeometry geometry;
  bool transposed = false;
};

using Arrays = std::vector<Array>;
using Tensors = std::vector<Tensor>;

/// On the CPU, calls `body` with each instruction set that it has. On a GPU, once.
void for_instruction_sets(const std::function<void()>& body);

/// Checks an op on the device under test: its result against `naive`, and its gradients against finite differences of
/// `naive`. The inputs are tried dense, as channel slices, and as crops, surrounded by NaN; on the CPU, that is
/// repeated with every instruction set. Gradients must add to what is there and stay inside their views. On a
/// GPU, the op is then repeated with its inputs in float16 and bfloat16, and held to its float32 results.
void check_op(const std::vector<Input>& inputs, const std::function<Tensor(const Tensors&)>& op,
              const std::function<Array(const Arrays&)>& naive);

}  // namespace kinet::testing
