#pragma once

#include <kinet/core/random.h>

#include <Eigen/Geometry>
#include <vector>

namespace kinet {

/// A random ellipse or convex polygon around the origin.
class Outline {
 public:
  /// `corners` is 0 for an ellipse. No part lies further out than `radius`.
  Outline(Random& random, int corners, float radius);

  /// How far `point` is inside the edge; negative outside. Accurate near the edge.
  float depth(const Eigen::Vector2f& point) const;

  /// The box around the outline once it is moved by `placement`.
  Eigen::AlignedBox2f bounds(const Eigen::Affine2f& placement) const;

 private:
  Eigen::Matrix2f axes_;  // From the unit circle to the ellipse, on which a polygon's corners lie.
  Eigen::Matrix2f to_circle_;
  std::vector<Eigen::Vector2f> corners_;
  std::vector<Eigen::Hyperplane<float, 2>> edges_;  // Their normals point inwards.
};

}  // namespace kinet
