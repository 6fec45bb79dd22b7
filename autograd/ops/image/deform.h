#pragma once

#include <kinet/autograd/ops/image/conv.h>
#include <kinet/core/base/api.h>

namespace kinet {

struct DeformOptions {
  ConvGeometry geometry;
  int dilation = 1;
  /// The sampled values are held in pieces of at most so many, or one pixel's. 0 means 16 MB on the CPU, and 128 MB on
  /// a GPU.
  int64_t most_values = 0;
  bool mask_is_logits = false;  ///< The mask is the sigmoid of what is given.
};

/// Modulated deformable convolution (DCNv2): `conv2d`, with each tap of each output pixel moved by its offset and
/// multiplied by its mask. With G groups of channels and K taps, `mask` has the output's size and G K channels, and
/// `offset` twice as many, as (down, right). Samples are bilinear, and fade to 0 over one pixel beyond the border.
/// One whose offset is not finite is 0, but NaN for a 16-bit image, so that an overflow cannot hide.
///
/// At a sampling position of exactly -1, where every newly initialised layer starts, torchvision gives the offset a
/// gradient, and DCNv2 and this do not.
KINET_API Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& mask, const Tensor& weight,
                               const Tensor& bias, const DeformOptions& options = {}, const Fused& fused = {},
                               SourceLine where = SourceLine::here());

}  // namespace kinet
