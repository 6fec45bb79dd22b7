#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

// Norms. Variances are biased, and epsilon is added to them under the root.
namespace kinet {

/// Of scale * x, over the last axis. The scale must be positive.
KINET_API Tensor softmax(const Traced& x, float scale = 1);

/// Mean 0 and variance 1 over the last axis.
KINET_API Tensor layer_norm(const Traced& x, float epsilon);
/// A layer norm, times `scale` plus `shift`, which are [C].
KINET_API Tensor layer_norm(const Traced& x, float epsilon, const Tensor& scale, const Tensor& shift);

struct Normalised {
  Tensor out;
  Tensor mean;  ///< These two are [N, C], the same within a group, and carry no gradient.
  Tensor variance;
};

/// Normalises each image's groups of adjacent channels, then times `scale` plus `shift`, which are [C] or undefined.
KINET_API Normalised group_norm(const Traced& x, int groups, float epsilon, const Tensor& scale = {},
                                const Tensor& shift = {});

/// Normalises each channel of the whole batch. N is 1 in the moments.
KINET_API Normalised batch_norm(const Traced& x, float epsilon, const Tensor& scale = {}, const Tensor& shift = {});

/// Normalises each channel of each image: `group_norm` with a group for each channel.
KINET_API Tensor instance_norm(const Traced& x, float epsilon = 1e-5F, const Tensor& scale = {},
                               const Tensor& shift = {});

/// Divides x by its Euclidean length along `axis`, or by epsilon if that is larger.
KINET_API Tensor normalize(const Traced& x, int axis = -1, float epsilon = 1e-12F);

/// Moves `running` this share of the way to `gain * value`, unrecorded. A non-finite value leaves it as it is.
KINET_API void move_towards(const Tensor& running, const Tensor& value, float share, float gain = 1);

}  // namespace kinet
