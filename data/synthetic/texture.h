#pragma once

#include <kinet/data/synthetic/outline.h>

#include <vector>

namespace kinet {

/// Catmull and Rom's cubic over `texel(x, y)`. It stays as sharp between texels as on them.
template <class Texel>
Eigen::Array4f cubic_sample(const Eigen::Vector2f& at, const Texel& texel) {
  const Eigen::Array2f low = at.array().floor();
  const auto weights = [](float t) -> Eigen::Array4f {
    return ((Eigen::Array4f(-0.5F, 1.5F, -1.5F, 0.5F) * t + Eigen::Array4f(1, -2.5F, 2, -0.5F)) * t +
            Eigen::Array4f(-0.5F, 0, 0.5F, 0)) *
               t +
           Eigen::Array4f(0, 1, 0, 0);
  };
  const Eigen::Array4f across = weights(at.x() - low.x());
  const Eigen::Array4f down = weights(at.y() - low.y());
  Eigen::Array4f total = Eigen::Array4f::Zero();
  for (int j = 0; j < 4; ++j) {
    Eigen::Array4f row = Eigen::Array4f::Zero();
    for (int i = 0; i < 4; ++i)
      row += across[i] * texel(static_cast<int>(low.x()) + i - 1, static_cast<int>(low.y()) + j - 1);
    total += down[j] * row;
  }
  return total;
}

/// A random square pattern that repeats without a seam. Colours are (red, green, blue, unused) in [0, 1].
class Texture {
 public:
  /// Scattered ellipses and triangles under noise of several scales. It is quick to make.
  static Texture scattered(Random random);
  /// With the statistics of photographs: shaded leaves of all sizes that hide each other, lines, and busy and calm
  /// regions. Its colours are centred on zero, with a deviation of about 1, and its fourth channel is a smooth noise.
  static Texture dead_leaves(Random random);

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

  /// Bicubic, at any position.
  Eigen::Array4f sample_sharply(const Eigen::Vector2f& at) const;

 private:
  Texture(int side, const Eigen::Array4f& colour) : side_(side), texels_(static_cast<size_t>(side) * side, colour) {}

  int index(int x, int y) const { return (y & (side_ - 1)) * side_ + (x & (side_ - 1)); }

  /// At a random place. The colour changes by `shading` along it.
  void add_blob(Random& random, const Outline& outline, const Eigen::Array4f& colour,
                const Eigen::Vector2f& shading = Eigen::Vector2f::Zero());
  void add_noise(Random& random, int cell, float strength);
  void blur(float strength);

  int side_;  // A power of two.
  std::vector<Eigen::Array4f> texels_;
};

}  // namespace kinet
