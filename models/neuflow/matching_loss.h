#pragma once

#include <kinet/core/tensor.h>

// Losses on NeuFlow's two comparisons themselves. They teach features to match long before the flow's error would. Each
// is the mean squared Hellinger distance from the softmax of a cell's scores to the bilinear weights of its true match,
// which is at most 1, so a cell that is hidden or out of reach does little harm. Flows are in cells.
namespace kinet::neuflow {

/// For what `match` does with `both`. Long motions are few, and count up to nine times as much as rest, which counts
/// half.
Tensor global_mismatch(const Tensor& both, const Tensor& flow);

/// For the scores of `correlate`, of this radius.
Tensor local_mismatch(const Tensor& scores, int radius, const Tensor& flow);

}  // namespace kinet::neuflow
