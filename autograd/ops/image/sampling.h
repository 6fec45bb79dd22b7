#pragma once

#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/image/conv.h>

namespace kinet {

enum class ResizeMode : uint8_t { bilinear, bicubic };

struct ResizeOptions {
  /// The output's size. By default floor(n * scale) on each axis.
  Size size;
  /// Output pixels per input pixel. By default the ratio of the sizes, on each axis.
  double scale = 0;
  /// Multiplies the values, as a flow needs.
  float gain = 1;
  /// The centres of the corner pixels stay in place, and not the image's edges.
  bool align_corners = false;
  /// If given, it is added to the result.
  Tensor residual = {};
  ResizeMode mode = ResizeMode::bilinear;
  /// When shrinking, the filter widens, so that every pixel counts.
  bool antialias = false;
};

/// As PyTorch's `interpolate`. By default, a scale of 0.5 is 2x2 average pooling.
KINET_API Tensor resize(const Traced& x, const ResizeOptions& options);

/// Enlarges by the nearest neighbour.
KINET_API Tensor repeat_pixels(const Traced& x, int factor);

/// Samples `image` bilinearly at each pixel plus `flow` (pixels, x first), clamped to the border: PyTorch's
/// `grid_sample` with border padding and `align_corners=True`. A NaN in the flow gives NaN at that pixel.
KINET_API Tensor warp(const Tensor& image, const Tensor& flow, const Tensor& into = {},
                      SourceLine where = SourceLine::here());

/// [N, H, W, C r r] to [N, H r, W r, C], and back.
KINET_API Tensor pixel_shuffle(const Traced& x, int factor);
KINET_API Tensor pixel_unshuffle(const Traced& x, int factor);

struct UnfoldOptions {
  YX stride = 1;
  YX padding = 0;
  YX dilation = 1;
};

/// [N, h, w, C kernel.y kernel.x]: each window's values, in PyTorch's order, where the channel is the slow index.
KINET_API Tensor unfold(const Traced& x, YX kernel, const UnfoldOptions& options = {});

struct GridSampleOptions {
  Border padding = Border::zeros;  ///< `replicate` is PyTorch's "border".
  bool align_corners = false;
  bool nearest = false;  ///< Otherwise bilinear.
};

/// Samples x at the [N, height, width, 2] positions of `grid`: x and then y, from -1 to 1. The result is float32.
KINET_API Tensor grid_sample(const Traced& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace kinet
