#pragma once

#include <kinet/data/synthetic/collage_layer.h>

#include <array>

namespace kinet {

/// A person who walks or waves their limbs about. Limbs are thin, alike, cross each other, and swing on curved paths,
/// and a network that has seen only rigid shapes loses them.
class Figure {
 public:
  enum Material : uint8_t { trousers, shirt, skin };

  Figure(Random& random, float height);

  /// A layer for each part of the body, from back to front, in the look of `materials`. The hips are at `place` at time
  /// 1/2, and the ground moves by `ground`.
  std::vector<CollageLayer> layers(const std::array<CollageLayer, 3>& materials, const Eigen::Vector2f& place,
                                   const Drift& ground) const;

 private:
  /// An angle from hanging straight down.
  struct Swing {
    float middle, reach, phase;
  };
  struct Bone {
    Eigen::Vector2f from, to;
    float width;
    Material material;
  };

  std::vector<Bone> pose(float elapsed) const;

  float height_;
  float pace_;    // Radians of its cycle in a unit of time.
  float facing_;  // 1 to the right, -1 to the left, and 0 towards the camera.
  float girth_;
  float lean_;
  Eigen::Vector2f velocity_;
  std::array<std::array<Swing, 2>, 4> limbs_;  // The upper and lower part of each leg, and then of each arm.
};

}  // namespace kinet
