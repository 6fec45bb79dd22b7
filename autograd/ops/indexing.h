#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

// Picking along an axis, as in PyTorch. Indices may have any type that holds whole numbers, and results are int64. One
// that is out of range is an error on the CPU. A GPU would have to be waited for, so there it gives NaN.
namespace kinet {

/// The elements of x whose places along `axis` the index gives. The result has the shape of the index.
KINET_API Tensor gather(const Traced& x, int axis, const Tensor& index);
/// The slices of x that an index of one axis numbers.
KINET_API Tensor index_select(const Traced& x, int axis, const Tensor& index);
/// For each index, that row of the [rows, width] weight.
KINET_API Tensor embedding(const Traced& indices, const Tensor& weight);

/// [N, A, B, C]: the pixels of each image that `places`, [N, A, B, 1], numbers row by row. Any other number gives 0.
KINET_API Tensor pick_pixels(const Traced& x, const Tensor& places);

struct Ranked {
  Tensor values;
  Tensor indices;
};

/// Sorted, from the greatest or the least on. Of equal values the first comes first.
KINET_API Ranked topk(const Traced& x, int64_t k, int axis = -1, bool largest = true);
KINET_API Ranked max(const Traced& x, int axis, bool keepdim = false);
KINET_API Ranked min(const Traced& x, int axis, bool keepdim = false);
KINET_API Tensor argmax(const Traced& x, int axis, bool keepdim = false);
KINET_API Tensor argmin(const Traced& x, int axis, bool keepdim = false);

}  // namespace kinet
