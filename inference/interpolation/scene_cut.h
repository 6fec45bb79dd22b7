#pragma once

#include <kinet/core/tensor.h>

// Tells scene cuts and fades from motion, by block matching between thumbnails of two frames.
namespace kinet {

struct SceneChange {
  /// The difference that is left once each block has been moved to its best match, as a share of the images' contrast.
  /// Within a shot it is mostly under 0.15, and across a cut over 0.4.
  float total = 0;
  /// That difference without the change of brightness and contrast, if that is small enough for one step of a fade.
  float without_light = 0;

  bool is_cut(float threshold) const { return total > threshold && without_light > threshold / 2; }
  /// Whether the frames differ mostly in their light.
  bool is_fade() const { return total > 0.05F + 2 * without_light; }

  /// Enqueues the comparison of two downscaled frames, which writes `buffer_size` floats to `out`.
  static void measure(const Tensor& first, const Tensor& last, const Tensor& out);
  static const int64_t buffer_size;
  /// From the floats of `measure`, once they are on the host.
  static SceneChange from(const float* measured);
};

}  // namespace kinet
