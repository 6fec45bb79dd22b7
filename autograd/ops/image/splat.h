#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

namespace kinet {

/// Softmax splatting (Niklaus and Liu): each pixel of `values` moves by `flow` (pixels, x first), and is shared
/// bilinearly among the four pixels where it lands. All three inputs get gradients. The result is float32.
///
/// `mode` is "sum", or a weighted mean: "avg", "linear" (by `metric`, [N, H, W, 1]) or "soft" (by its exponential, at
/// any size of the metric). A mean's total weight has 1e-7 added; the suffix "-zeroeps" replaces a total of 0 by 1
/// instead, and "-clipeps" raises it to 1e-7. A pixel that nothing reaches is 0. One whose flow is not finite is
/// skipped.
KINET_API Tensor splat(const Traced& values, const Tensor& flow, const Tensor& metric = {},
                       std::string_view mode = "sum");

/// As `warp`, but each neighbour outside the image counts as 0, and so does a pixel whose flow is not finite.
KINET_API Tensor warp_with_zeros(const Traced& image, const Tensor& flow);

}  // namespace kinet
