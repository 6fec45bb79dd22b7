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

// Ops that move elements, as in PyTorch. Negative axes count from the end.

/// A view if the strides allow that, and otherwise a copy. One size may be -1.
KINET_API Tensor reshape(const Traced& x, const Shape& shape);
/// Merges the axes from `first` to `last`.
KINET_API Tensor flatten(const Traced& x, int first = 0, int last = -1);
/// Repeats axes of size 1, and adds new ones in front. -1 keeps a size. Unlike PyTorch's, the result is a copy.
KINET_API Tensor expand(const Traced& x, const Shape& shape);
/// Joins tensors of one shape along a new axis.
KINET_API Tensor stack(const std::vector<Tensor>& parts, int axis = 0, SourceLine where = SourceLine::here());
KINET_API Tensor flip(const Traced& x, const std::vector<int>& axes);
KINET_API Tensor roll(const Traced& x, int64_t shift, int axis);

}  // namespace kinet
