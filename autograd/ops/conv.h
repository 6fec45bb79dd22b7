#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

/// An activation that a convolution applies as it writes its result. The default is none.
class Activation {
 public:
  Activation() = default;
  /// x where x > 0, else slope[channel] * x.
  static Activation prelu(Tensor slope);

  const Tensor& slope() const { return slope_; }

 private:
  Tensor slope_;
};

/// What is fused after a convolution: activation(convolution + bias + residual), written to `into` if that is given.
struct Fused {
  Tensor residual;
  Activation activation;
  Tensor into;
};

struct ConvGeometry {
  int stride = 1;
  int pad_y = 0;
  int pad_x = 0;
};

/// Cross-correlation with zero padding. `weight` is [out, height, width, in]; `bias` is [out] or undefined.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry = {},
              const Fused& fused = {}, SourceLine where = SourceLine::here());

/// The transpose of `conv2d`. `weight` is [in, height, width, out], and n pixels become
/// (n - 1) * stride - 2 * padding + kernel.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry = {},
                        const Fused& fused = {}, SourceLine where = SourceLine::here());

/// PReLU on its own, with one slope per channel. At 0 the derivative is the slope.
Tensor prelu(const Tensor& x, const Tensor& slope);

}  // namespace kinet
