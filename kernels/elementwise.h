#pragma once

#include <kinet/core/dtype.h>
#include <kinet/core/walk.h>
#include <kinet/kernels/views.h>

namespace kinet::kernels {

/// What `Map` computes from its inputs a, b, c and its constants p, q. See `evaluate`.
enum class Formula : uint8_t {
  constant,
  copy,
  affine,
  sigmoid,
  clamp,
  add,
  subtract,
  multiply,
  divide,
  sigmoid_gradient,
  clamp_gradient,
  divisor_gradient,
  count_
};

/// out = formula(a, b, c), or out += it. The views have one shape; an input may be `out` itself.
struct Map {
  Formula formula;
  Strided<const float> a;
  Strided<const float> b;
  Strided<const float> c;
  float p = 0;
  float q = 0;
  Strided<float> out;
  bool accumulate = false;

  Walk<4> walk() const {
    const auto strides = [&](const auto& view) { return view.data != nullptr ? view.strides : out.strides; };
    return {out.shape, {out.strides, strides(a), strides(b), strides(c)}};
  }
};
void run(CpuStream& stream, const Map& args);
void run(CudaStream& stream, const Map& args);

/// Copies between views of one shape and any element types.
struct Convert {
  Strided<const void> from;
  DType from_type;
  Strided<void> to;
  DType to_type;

  Walk<2> walk() const { return {to.shape, {from.strides, to.strides}}; }
};
void run(CpuStream& stream, const Convert& args);
void run(CudaStream& stream, const Convert& args);

/// A `Map` with its formula fixed at compile time, as the loops of both backends see it.
template <Formula F>
struct MapElement {
  const float* a;
  const float* b;
  const float* c;
  float p;
  float q;

  KINET_HOST_DEVICE float evaluate(int64_t i, int64_t j, int64_t k) const {
    switch (F) {
      case Formula::constant:
        return p;
      case Formula::copy:
        return a[i];
      case Formula::affine:
        return a[i] * p + q;
      case Formula::sigmoid:
        return 1 / (1 + expf(-a[i]));
      case Formula::clamp:
        return lesser(greater(a[i], p), q);  // Keeps NaN.
      case Formula::add:
        return a[i] + b[j];
      case Formula::subtract:
        return a[i] - b[j];
      case Formula::multiply:
        return a[i] * b[j];
      case Formula::divide:
        return a[i] / b[j];
      // In the gradients, a is the output's gradient.
      case Formula::sigmoid_gradient:
        return a[i] * b[j] * (1 - b[j]);  // b is the output.
      case Formula::clamp_gradient:
        return b[j] >= p && b[j] <= q ? a[i] : 0;
      default:
        return -a[i] * (b[j] / c[k]) / c[k];  // Of b / c, for c.
    }
  }
};

/// Calls `body` with the `MapElement` of `args`.
template <int F = 0, class Body>
void with_formula(const Map& args, const Body& body) {
  if constexpr (F < static_cast<int>(Formula::count_)) {
    if (static_cast<int>(args.formula) != F) return with_formula<F + 1>(args, body);
    body(MapElement<static_cast<Formula>(F)>{args.a.data, args.b.data, args.c.data, args.p, args.q});
  }
}

}  // namespace kinet::kernels
