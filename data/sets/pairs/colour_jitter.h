#pragma once

#include <kinet/core/base/random.h>

#include <array>
#include <span>
#include <vector>

namespace kinet {

/// torchvision's `ColorJitter`: brightness, contrast, saturation and hue, in a random order.
struct ColourJitter {
  std::array<float, 4> amounts{1, 1, 1, 0};  ///< Three factors, and a share of a turn.
  std::array<int, 4> order{0, 1, 2, 3};
  bool swapped = false;  ///< Red weighs as blue does in the grey value, and blue as red.

  /// The factors are within 1 ± `spread`.
  static ColourJitter draw(Random& random, float spread, float hue_spread, bool swapped);

  /// Changes RGB values in [0, 1]. The images share the mean that contrast is measured from.
  void apply(const std::vector<std::span<float>>& images) const;
};

}  // namespace kinet
