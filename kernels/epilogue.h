#pragma once

#include <kinet/kernels/views.h>

namespace kinet::kernels {

/// What follows a convolution: prelu(value + bias + residual). Each part may be left out.
struct Epilogue {
  const float* bias = nullptr;   ///< [channels]
  Pixels<const float> residual;  ///< May be the output itself, which then accumulates.
  const float* slope = nullptr;  ///< [channels]
  Pixels<float> before;          ///< Receives the PReLU's input, for backward.
};

/// An epilogue on its own. `x` may be `out` or `epilogue.before`.
struct ApplyEpilogue {
  Pixels<const float> x;
  Epilogue epilogue;
  Pixels<float> out;
};
KINET_DECLARE_RUN(ApplyEpilogue);

/// All of an epilogue's gradients in one pass. Each output may be left out.
struct EpilogueBackward {
  Pixels<const float> d_out;
  Pixels<const float> before;  ///< Needed with `slope`.
  const float* slope = nullptr;
  Pixels<float> d_before;    ///< Overwritten.
  Pixels<float> d_residual;  ///< These three accumulate.
  float* d_bias = nullptr;
  float* d_slope = nullptr;
};
KINET_DECLARE_RUN(EpilogueBackward);

}  // namespace kinet::kernels
