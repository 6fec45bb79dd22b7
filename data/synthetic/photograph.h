#pragma once

#include <kinet/data/formats/image.h>
#include <kinet/data/synthetic/texture.h>

#include <array>

namespace kinet {

/// An image as a texture. It is mirrored at its borders, so that any window of it is full.
class Photograph {
 public:
  /// The image is shrunk by this factor, to the means over its pixels' areas.
  Photograph(const Image& image, double shrink);

  /// By Catmull and Rom's cubic. Colours are (red, green, blue, unused) in [0, 1].
  Eigen::Array4f sample(const Eigen::Vector2f& at) const;
  /// A random place, which is more often busy than bare.
  Eigen::Vector2f pick_place(Random& random) const;

 private:
  Size size_;
  std::vector<std::array<uint8_t, 4>> texels_;
};

}  // namespace kinet
