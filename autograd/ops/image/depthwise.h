#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

namespace kinet {

/// Convolves each channel on its own, with the zero padding that keeps the size, then adds `bias` and `residual` if
/// they are defined. `weight` is [C, height, width, 1], with odd sides.
KINET_API Tensor depthwise_conv2d(const Traced& x, const Tensor& weight, const Tensor& bias,
                                  const Tensor& residual = {});

/// `depthwise_conv2d` followed by `gelu`, in one pass unless it is recorded.
KINET_API Tensor depthwise_conv2d_gelu(const Traced& x, const Tensor& weight, const Tensor& bias);

/// `conv_transpose2d` of each channel on its own, plus `residual` if that is defined. `weight` is [C, height, width,
/// 1].
KINET_API Tensor depthwise_conv_transpose2d(const Traced& x, const Tensor& weight, int stride, int padding,
                                            const Tensor& residual = {});

}  // namespace kinet
