#pragma once

#include <kinet/core/random.h>

#include <Eigen/Core>
#include <vector>

namespace kinet {

/// A random square pattern that repeats without a seam: overlapping ellipses and triangles of all sizes, under noise
/// of several scales. Colours are (red, green, blue, unused) in [0, 1].
class Texture {
 public:
  static constexpr int side = 128;

  explicit Texture(Random random);

  /// Bilinear, at any position.
  Eigen::Array4f sample(const Eigen::Vector2f& at) const {
    const Eigen::Array2f low = at.array().floor();
    const Eigen::Array2f part = at.array() - low;
    const auto x = static_cast<int>(low.x());
    const auto y = static_cast<int>(low.y());
    const auto across = [&](int row) -> Eigen::Array4f {
      return texels_[index(x, row)] * (1 - part.x()) + texels_[index(x + 1, row)] * part.x();
    };
    return across(y) * (1 - part.y()) + across(y + 1) * part.y();
  }

 private:
  static int index(int x, int y) { return (y & (side - 1)) * side + (x & (side - 1)); }

  void add_blob(Random& random, const Eigen::Array4f& colour);
  void add_noise(Random& random, int cell, float strength);
  void blur(float strength);

  std::vector<Eigen::Array4f> texels_;
};

}  // namespace kinet
