#pragma once

#include <functional>
#include <optional>

// Tells scene cuts and fades from motion, by block matching between thumbnails of the frames.
namespace kinet {

struct SceneChange {
  /// How much of the frames' detail is not found again, whatever its light. Within a shot it is mostly under 0.25, in
  /// wild action up to 0.55, and between unrelated pictures over 0.6.
  float difference = 0;
  bool is_fade = false;  ///< The frames differ mostly in their light.

  /// From the floats of `thumbnails_of`, on the host.
  static SceneChange between(const float* thumbnails);
};

/// The `difference` between two frames of a video, which are counted from the first of a pair. Nothing if one of them
/// is not at hand.
using DifferenceOf = std::function<std::optional<float>(int from, int to)>;

/// Whether a cut lies between the frames 0 and 1, which have this `difference`. Other frames are asked for only if
/// that is above `threshold`.
bool is_cut(float difference, float threshold, const DifferenceOf& difference_of);

}  // namespace kinet
