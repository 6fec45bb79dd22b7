#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

namespace kinet {

/// [1, H, W, 2]: each pixel's x and y.
KINET_API Tensor pixel_grid(int64_t height, int64_t width, const Stream& stream = {});

/// RAFT's eightfold enlargement of a flow, values included. Pixel (8 y + a, 8 x + b) mixes the 3x3 cells around
/// (y, x), row by row, by the softmax over k of mask channel 64 k + 8 a + b. Cells outside the map count as 0.
KINET_API Tensor convex_upsample(const Traced& flow, const Tensor& mask);

/// A warm start: each cell takes the flow of the nearest cell that moves to a place inside the map. Of equally near
/// ones it takes the first, and without any it is 0.
KINET_API Tensor carry_forward(const Tensor& flow);

}  // namespace kinet
