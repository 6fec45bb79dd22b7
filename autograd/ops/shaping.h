#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

// Ops that move elements, as in PyTorch. Negative axes count from the end.
namespace kinet {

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
