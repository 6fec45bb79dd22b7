#pragma once

#include <kinet/core/tensor.h>

// The scores of IFRNet's authors, for one pair of [1, H, W, 3] images in [0, 1]. They are computed on the host.
namespace kinet {

/// PSNR in dB, without rounding to levels. Equal images give 100, so that a mean over images stays finite.
double psnr(const Tensor& a, const Tensor& b);

/// SSIM with an 11x11x11 Gaussian window over rows, columns and colours. It is not comparable with per-channel SSIM.
double ssim_3d(const Tensor& a, const Tensor& b);

/// The mean absolute difference of the 8-bit levels. (Middlebury's own figure of that name is a root mean square.)
double interpolation_error(const Tensor& a, const Tensor& b);

}  // namespace kinet
