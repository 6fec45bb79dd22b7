#pragma once

#include <kinet/core/base/activation_kind.h>
#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/views.h>

namespace kinet::kernels {

struct Nonlinearity {
  ActivationKind kind = ActivationKind::none;
  float leak = 0;                ///< For `leaky_relu`. ReLU has 0.
  const float* slope = nullptr;  ///< [channels], for `prelu`.

  KINET_HOST_DEVICE explicit operator bool() const { return kind != ActivationKind::none; }
  KINET_HOST_DEVICE bool is_relu() const { return kind == ActivationKind::leaky_relu && leak == 0; }
  /// Whether it is x above 0, and a multiple of x below.
  KINET_HOST_DEVICE bool rectifies() const {
    return kind == ActivationKind::leaky_relu || kind == ActivationKind::prelu;
  }

  /// For the other kinds: calls `body(function, derivative)`, which are both of the input.
  template <class Body>
  KINET_HOST_DEVICE void with_smooth(const Body& body) const {
    if (kind == ActivationKind::gelu) body([](float x) { return gelu(x); }, [](float x) { return gelu_slope(x); });
    if (kind == ActivationKind::sigmoid)
      body([](float x) { return logistic(x); }, [](float x) { return logistic(x) * (1 - logistic(x)); });
    if (kind == ActivationKind::tanh) {
      body([](float x) { return hyperbolic_tangent(x); },
           [](float x) { return 1 - hyperbolic_tangent(x) * hyperbolic_tangent(x); });
    }
  }
};

/// What follows a convolution: activation(value + bias + residual). Each part may be left out.
struct Epilogue {
  const float* bias = nullptr;        ///< [channels]
  Activations<const float> residual;  ///< May be the output itself, which then accumulates.
  Nonlinearity activation;
  Activations<float> before;  ///< Receives the activation's input, for backward.

  /// What it reads and writes, besides the values and the result.
  int64_t bytes(int64_t channels) const {
    return bytes_of(residual, before) + 4 * channels * (int{bias != nullptr} + int{activation.slope != nullptr});
  }
};

/// An epilogue on its own. `x` may be `out` or `epilogue.before`.
struct ApplyEpilogue {
  Activations<const float> x;
  Epilogue epilogue;
  Activations<float> out;
};
KINET_DECLARE_RUN(ApplyEpilogue);

/// All of an epilogue's gradients in one pass. Each output may be left out.
struct EpilogueBackward {
  Activations<const float> d_out;
  Activations<const float> before;  ///< Needed with an activation.
  Nonlinearity activation;
  Activations<float> d_before;    ///< Overwritten. It may be `d_out`.
  Activations<float> d_residual;  ///< These three accumulate.
  float* d_bias = nullptr;
  float* d_slope = nullptr;
};
KINET_DECLARE_RUN(EpilogueBackward);

}  // namespace kinet::kernels
