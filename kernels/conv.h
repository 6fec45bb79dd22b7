#pragma once

#include <kinet/kernels/epilogue.h>

namespace kinet {
class Derived;
}

namespace kinet::kernels {

/// A convolution relates a wide grid, which the window slides over, to a narrow one with a pixel per position.
/// Weights are dense [narrow channels, height, width, wide channels] in both directions, and each direction is the
/// other's data gradient.
struct Window {
  int height;
  int width;
  int stride;
  int pad_y;
  int pad_x;
};

/// Where a backend may keep its own forms of a weight, until that changes.
struct WeightForms {
  Derived* store = nullptr;
  bool lasting = false;  ///< The weight is not being trained, so that making a form costs nothing in the long run.
};

/// From the wide grid to the narrow one.
struct Conv {
  Pixels<const float> x;
  const float* weight;
  Window window;
  Epilogue epilogue;
  Pixels<float> out;
  WeightForms forms;
};
KINET_DECLARE_RUN(Conv);

/// From the narrow grid to the wide one.
struct ConvTransposed {
  Pixels<const float> x;
  const float* weight;
  Window window;
  Epilogue epilogue;
  Pixels<float> out;
  WeightForms forms;
};
KINET_DECLARE_RUN(ConvTransposed);

/// Accumulates the weight gradient, from one grid's values and the other's gradient.
struct ConvWeightGradient {
  Pixels<const float> wide;
  Pixels<const float> narrow;
  Window window;
  float* d_weight;
};
KINET_DECLARE_RUN(ConvWeightGradient);

}  // namespace kinet::kernels
