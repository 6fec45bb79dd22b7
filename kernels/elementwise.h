#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/core/base/walk.h>
#include <kinet/kernels/maths/elementary.h>
#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/views.h>

namespace kinet::kernels {

/// What `Map` computes from its inputs a, b, c and its constants p, q. See `evaluate`.
enum class Formula : uint8_t {
  constant,
  copy,
  affine,
  sigmoid,
  tanh,
  gelu,
  leaky_relu,
  clamp,
  add,
  subtract,
  multiply,
  multiply_add,
  move_towards,
  sigmoid_gradient,
  tanh_gradient,
  gelu_gradient,
  leaky_relu_gradient,
  inverse_root_gradient,
  clamp_gradient,
  // From here on, they take a GPU a call or many registers, or the built-in models seldom use them.
  inverse_root,
  divide,
  divisor_gradient,
  divide_by,
  exp,
  log,
  sqrt,
  abs,
  floor,
  sin,
  cos,
  silu,
  softplus,
  pow,
  less,
  less_or_equal,
  equal,
  where,
  maximum,
  minimum,
  sqrt_gradient,
  abs_gradient,
  sin_gradient,
  cos_gradient,
  silu_gradient,
  softplus_gradient,
  base_gradient,
  exponent_gradient,
  extreme_gradient,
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
KINET_DECLARE_RUN(Map);

/// Writes the channels of up to `most_parts` images, one after the other.
struct JoinChannels {
  static constexpr int most_parts = 6;

  Activations<const float> parts[most_parts];  ///< The last ones may be left out.
  Activations<float> out;
};
KINET_DECLARE_RUN(JoinChannels);

/// Copies between views of one shape and any element types.
struct Convert {
  Strided<const void> from;
  DType from_type;
  Strided<void> to;
  DType to_type;

  Walk<2> walk() const { return {to.shape, {from.strides, to.strides}}; }
};
KINET_DECLARE_RUN(Convert);

/// A `Map` with its formula fixed at compile time, as the loops of both backends see it.
template <Formula F>
struct MapElement {
  static constexpr Formula formula = F;
  static constexpr bool often_repeats_b = (F >= Formula::add && F <= Formula::multiply) || F == Formula::divide ||
                                          (F >= Formula::pow && F <= Formula::minimum);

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
        return logistic(a[i]);
      case Formula::tanh:
        return hyperbolic_tangent(a[i]);
      case Formula::gelu:
        return gelu(a[i]);
      case Formula::leaky_relu:
        return leaky(a[i], p);
      case Formula::inverse_root:
        return 1 / sqrtf(a[i] + p);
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
      case Formula::multiply_add:
        return a[i] * b[j] + c[k];
      case Formula::move_towards:
        return a[i] + (fabsf(b[j] * q) < INFINITY ? p * (b[j] * q - a[i]) : 0);
      case Formula::divide_by:
        return a[i] / p;
      case Formula::exp:
        return elementary::exp(a[i]);
      case Formula::log:
        return elementary::log(a[i]);
      case Formula::sqrt:
        return sqrtf(a[i]);
      case Formula::abs:
        return fabsf(a[i]);
      case Formula::floor:
        return floorf(a[i]);
      case Formula::sin:
        return elementary::sin(a[i]);
      case Formula::cos:
        return elementary::cos(a[i]);
      case Formula::silu:
        return a[i] * logistic(a[i]);
      case Formula::softplus:
        return greater(a[i], 0.0F) + elementary::log1p(elementary::exp(-fabsf(a[i])));
      case Formula::pow:
        return elementary::pow(a[i], b[j]);
      case Formula::less:
        return a[i] < b[j] ? 1 : 0;
      case Formula::less_or_equal:
        return a[i] <= b[j] ? 1 : 0;
      case Formula::equal:
        return a[i] == b[j] ? p : q;
      case Formula::where:
        return c[k] != 0 ? a[i] : b[j];
      case Formula::maximum:
        return a[i] > b[j] || std::isnan(a[i]) ? a[i] : b[j];
      case Formula::minimum:
        return a[i] < b[j] || std::isnan(a[i]) ? a[i] : b[j];
      // In the gradients, a is the output's gradient, and b the input or the output.
      case Formula::sigmoid_gradient:
        return a[i] * b[j] * (1 - b[j]);
      case Formula::tanh_gradient:
        return a[i] * (1 - b[j] * b[j]);
      case Formula::gelu_gradient:
        return a[i] * gelu_slope(b[j]);
      case Formula::leaky_relu_gradient:
        return b[j] > 0 ? a[i] : p == 0 ? 0 : a[i] * p;
      case Formula::inverse_root_gradient:
        return -0.5F * a[i] * b[j] * b[j] * b[j];
      case Formula::clamp_gradient:
        return b[j] >= p && b[j] <= q ? a[i] : 0;
      case Formula::sqrt_gradient:
        return a[i] / (2 * b[j]);
      case Formula::abs_gradient:
        return a[i] * (b[j] > 0 ? 1.0F : b[j] < 0 ? -1.0F : 0.0F);
      case Formula::sin_gradient:
        return a[i] * elementary::cos(b[j]);
      case Formula::cos_gradient:
        return -a[i] * elementary::sin(b[j]);
      case Formula::silu_gradient:
        return a[i] * logistic(b[j]) * (1 + b[j] * (1 - logistic(b[j])));
      case Formula::softplus_gradient:
        return a[i] * logistic(b[j]);
      // These have both inputs as b and c. The last is for b, and p is 1 for a maximum and -1 for a minimum.
      case Formula::base_gradient:
        return c[k] == 0 ? 0 : a[i] * c[k] * elementary::pow(b[j], c[k] - 1);
      case Formula::exponent_gradient:
        return b[j] == 0 && c[k] >= 0 ? 0 : a[i] * elementary::pow(b[j], c[k]) * elementary::log(b[j]);
      case Formula::extreme_gradient:
        return p * b[j] < p * c[k] ? 0 : b[j] == c[k] ? a[i] / 2 : a[i];
      default:
        return -a[i] * (b[j] / c[k]) / c[k];  // Of b / c, for c.
    }
  }
};

/// Calls `body` with the `MapElement` of `formula`.
template <int F = 0, class Body>
KINET_HOST_DEVICE void with_formula(Formula formula, const float* a, const float* b, const float* c, float p, float q,
                                    const Body& body) {
  if constexpr (F < static_cast<int>(Formula::count_)) {
    if (static_cast<int>(formula) != F) return with_formula<F + 1>(formula, a, b, c, p, q, body);
    body(MapElement<static_cast<Formula>(F)>{a, b, c, p, q});
  }
}

}  // namespace kinet::kernels
