#pragma once

#include <kinet/train/losses.h>

// Losses for short runs on data with exact flow. They learn motion much sooner than the papers' losses.
namespace kinet {

/// "plain-loss", "feature-loss" and "matching-loss".
std::vector<LossInfo> short_run_losses();

// "matching-loss" adds these two, on NeuFlow's comparisons themselves. Each is the mean squared Hellinger distance from
// the softmax of a cell's scores to the bilinear weights of its true match. That is at most 1, so a cell that is hidden
// or out of reach does little harm. Flows are in cells.

/// For the global matching of `both` frames' tokens. Long motions are few, and count up to nine times as much as none.
Tensor global_mismatch(const Tensor& both, const Tensor& flow);
/// For the scores of `correlate`, of this radius.
Tensor local_mismatch(const Tensor& scores, int radius, const Tensor& flow);

}  // namespace kinet
