#pragma once

#include <kinet/core/base/random.h>
#include <kinet/core/base/shape.h>

#include <Eigen/Geometry>
#include <optional>
#include <vector>

namespace kinet {

/// An ellipse or convex polygon around the origin.
class Outline {
 public:
  /// A random one. `corners` is 0 for an ellipse. No part lies further out than `radius`, and the width is from
  /// `slimmest` to `roundest` times the length.
  Outline(Random& random, int corners, float radius, double slimmest = 0.35, double roundest = 1);
  /// The ellipse whose half axes are the columns of this matrix.
  explicit Outline(const Eigen::Matrix2f& axes) : axes_(axes), to_circle_(axes.inverse()) {}

  /// How far `point` is inside the edge; negative outside. Accurate near the edge.
  float depth(const Eigen::Vector2f& point) const;

  /// The box around the outline once it is moved by `placement`.
  Eigen::AlignedBox2f bounds(const Eigen::Affine2f& placement) const;

 private:
  Eigen::Matrix2f axes_;  // From the unit circle to the ellipse, on which a random polygon's corners lie.
  Eigen::Matrix2f to_circle_;
  std::vector<Eigen::Vector2f> corners_;
  std::vector<Eigen::Hyperplane<float, 2>> edges_;  // Their normals point inwards.
};

/// The pixels of a frame that may be within `margin` of the placed outline. Without one, all of them.
Eigen::AlignedBox2i pixels_near(const std::optional<Outline>& outline, const Eigen::Affine2f& placement, float margin,
                                Size size);

inline Eigen::Rotation2Df random_rotation(Random& random) {
  return Eigen::Rotation2Df(random.uniform(0, 2 * std::numbers::pi));
}

inline Eigen::Vector2f random_vector(Random& random, float shortest, float longest) {
  const float length = random.uniform(shortest, longest);
  return random_rotation(random) * Eigen::Vector2f(length, 0);
}

inline Eigen::Vector2f random_place(Random& random, const Eigen::Vector2f& frame) {
  Eigen::Vector2f place;
  for (const int axis : {0, 1}) place[axis] = random.uniform(0, frame[axis]);
  return place;
}

/// A random number whose logarithm is uniform.
inline float log_uniform(Random& random, double low, double high) {
  return std::exp(random.uniform(std::log(low), std::log(high)));
}

}  // namespace kinet
