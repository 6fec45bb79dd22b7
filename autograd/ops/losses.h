#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

namespace kinet {

// Each of the models' losses is one number, and has gradients for its first two arguments.

/// The mean of sqrt((a - b)^2 + epsilon^2).
KINET_API Tensor charbonnier_loss(const Traced& a, const Tensor& b, float epsilon = 1e-3F);

/// The mean of |flow - truth| over all components of all pixels. A pixel adds 0, whatever it holds, if `valid`
/// ([N, H, W, 1]) is under 0.5 there or the true flow is not shorter than `limit`.
KINET_API Tensor flow_loss(const Traced& flow, const Tensor& truth, const Tensor& valid, float limit = 400);

/// The soft census distance of two [N, H, W, C] images, channel by channel, over windows of (2 radius + 1)^2 pixels.
KINET_API Tensor census_loss(const Traced& a, const Tensor& b, int radius);

/// IFRNet's flow distillation: the mean of ((flow - label)^2 + e^2)^(p / 2), with p = exp(-0.3 |finest - label|) and
/// e = 10^((1 - 10 p) / 3) per vector. Channels come in (x, y) pairs, and p is a constant for backward.
/// `sample_weights` is [N] or undefined; a sample without labels takes 0.
KINET_API Tensor distillation_loss(const Traced& flow, const Tensor& label, const Tensor& finest,
                                   const Tensor& sample_weights = {});

// These three are sums, and only their first argument gets a gradient. In the halves of CenterNet's focal loss, p is
// the sigmoid of a logit, kept from 1e-4 to 1 - 1e-4.

/// Of -(1 - heatmap)^4 p^2 ln(1 - p).
KINET_API Tensor background_focal_loss(const Traced& logits, const Tensor& heatmap);
/// Of -weight (1 - p)^2 ln p.
KINET_API Tensor centre_focal_loss(const Traced& logits, const Tensor& weights);
/// Of weight |a - b|.
KINET_API Tensor weighted_l1_loss(const Traced& a, const Tensor& b, const Tensor& weights);

// PyTorch's usual losses.

enum class Reduction : uint8_t { mean, sum, none };

KINET_API Tensor log_softmax(const Traced& x, int axis = -1);

struct CrossEntropyOptions {
  Reduction reduction = Reduction::mean;
  int64_t ignore_index = -100;
  float label_smoothing = 0;
};

/// The classes are the last axis of the logits. `target` has a class for each of the other places, or has the shape of
/// the logits and holds probabilities.
KINET_API Tensor cross_entropy(const Traced& logits, const Tensor& target, const CrossEntropyOptions& options = {});

// These need tensors of one shape.
KINET_API Tensor mse_loss(const Traced& x, const Tensor& target, Reduction reduction = Reduction::mean);
KINET_API Tensor l1_loss(const Traced& x, const Tensor& target, Reduction reduction = Reduction::mean);
/// Each logarithm is at least -100, as in PyTorch. A probability outside 0 to 1 gives NaN.
KINET_API Tensor binary_cross_entropy(const Traced& probabilities, const Tensor& target,
                                      Reduction reduction = Reduction::mean);
KINET_API Tensor binary_cross_entropy_with_logits(const Traced& logits, const Tensor& target,
                                                  Reduction reduction = Reduction::mean);

}  // namespace kinet
