#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

struct ResizeOptions {
  /// The output's size. By default floor(n * scale) on each axis.
  Size size;
  /// Output pixels per input pixel. By default the ratio of the sizes, on each axis.
  double scale = 0;
  /// Multiplies the values, as a flow needs.
  float gain = 1;
};

/// Bilinear, with half-pixel centres and no antialiasing: PyTorch's `interpolate` with `align_corners=False`.
Tensor resize(const Tensor& x, const ResizeOptions& options);

/// Samples `image` bilinearly at each pixel plus `flow` (pixels, x first), clamped to the border: PyTorch's
/// `grid_sample` with border padding and `align_corners=True`. A NaN in the flow gives NaN at that pixel.
Tensor warp(const Tensor& image, const Tensor& flow, const Tensor& into = {}, SourceLine where = SourceLine::here());

}  // namespace kinet
