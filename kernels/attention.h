#pragma once

#include <kinet/kernels/maths/views.h>

namespace kinet::kernels {

/// out = softmax(scale query key') value, where each pixel is a token, without the matrix of scores. A GPU takes 16-bit
/// queries and keys `is_vec8_aligned`, with at most `most_channels`.
struct Attention {
  static constexpr int most_channels = 192;

  Activations<const float> query;
  Activations<const float> key;
  /// On a GPU, like the keys; or up to two channels of float32, such as positions. One image may serve the whole batch.
  Activations<const float> value;
  float scale;
  Activations<float> out;
};
void run(CudaStream& stream, const Attention& args);
void run(CpuStream& stream, const Attention& args);

}  // namespace kinet::kernels
