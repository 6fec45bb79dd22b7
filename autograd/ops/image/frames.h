#pragma once

#include <kinet/autograd/copy.h>
#include <kinet/autograd/execution/strips.h>

// The two ends of a network, where it meets [N, H, W, 3] frames.
namespace kinet {

/// One batch of frames, or two of one shape that count as one.
using Frames = std::vector<Tensor>;

/// How a network wants its frames, in the order of the fields.
struct InputFormat {
  bool reversed = false;  ///< BGR.
  float gain = 1;
  float offset = 0;
  Tensor gains;  ///< [3]. These two come in place of the two above.
  Tensor offsets;
  Padding padding;  ///< It repeats the edges.
  Size size;        ///< If given, they are resized to it.
};

/// In the activation type of their stream.
KINET_API Tensor network_input(const Frames& frames, const InputFormat& format);

/// Two batches of frames as one, padded, and without the mean of each pair.
struct CentredFrames {
  Tensor frames;
  Tensor activations;  ///< The frames as `to_activations` gives them.
  Tensor means;        ///< [N, 1, 1, 1]
};
KINET_API CentredFrames subtract_mean(const Tensor& first, const Tensor& last, const Padding& padding);

// In these two, `both` holds the first frames or their features ahead of the last, and `flow` has four channels: to
// the first frame, and to the last.

/// concat(x, warp(first), warp(last), flow), in the activation type of their stream, or those `rows` of it.
KINET_API Tensor warp_and_concat(const Tensor& x, const Tensor& both, const Tensor& flow, const Strip& rows = {});
/// clamp(mask warp(first) + (1 - mask) warp(last) + means + residual, 0, 1).
KINET_API Tensor warp_and_blend(const Tensor& both, const Tensor& flow, const Tensor& mask, const Tensor& means,
                                const Tensor& residual);

}  // namespace kinet
