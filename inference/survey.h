#pragma once

#include <kinet/core/tensor.h>

// A first look at a pair of frames, in miniature: whether a scene cut lies between them, and at what size their motion
// is best estimated.
namespace kinet::interpolating {

class Interpolation;

constexpr float usual_scene_cut = 0.3F;

/// The colours of a frame at 1/`factor` of its size, each the mean of its square.
Tensor shrunk(const Tensor& frame, int factor);
int miniature_factor(Size size);
Tensor miniature(const Tensor& frame);

/// The network never sees more than about four million pixels, which bounds its memory. Beyond 5K, where the frames
/// themselves take gigabytes, it sees at most one million.
int least_shrink(Size size);

struct Survey {
  /// Enqueues the work for two miniatures of frames of this size, and returns `numbers` floats.
  static Tensor start(Interpolation& running, const Tensor& first, const Tensor& last, Size size);
  static const int64_t numbers;

  /// From those floats, once they are on the host.
  Survey(const Interpolation& running, const float* found, Size size);

  bool is_cut(float threshold) const { return change > threshold && change_beside_light > threshold / 2; }

  /// Whether the frames differ mostly in their light.
  bool is_fade() const { return change > 0.05F + 2 * change_beside_light; }

  /// The difference that is left once each block has been moved to its best match, as a share of the pictures'
  /// contrast. Within a shot it is mostly under 0.15, and across a cut over 0.4.
  float change;
  /// The same without the change of brightness and contrast, if that is small enough for one step of a fade.
  float change_beside_light;
  int shrink = 1;  ///< A power of two. It is 1 unless the options let the scale be chosen.
};

}  // namespace kinet::interpolating
