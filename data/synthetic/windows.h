#pragma once

#include <kinet/data/synthetic/outline.h>

namespace kinet {

/// A regular grid of darker or lighter rectangles on a layer. Each looks like the next, so it is easy to match the
/// wrong two.
class Windows {
 public:
  explicit Windows(Random& random);

  /// Makes the rows and the columns run along the columns of this matrix.
  void align(const Eigen::Matrix2f& axes) { to_grid_ = axes.colwise().normalized().inverse(); }

  /// The factor of the light at a point of the layer.
  float gain_at(const Eigen::Vector2f& point) const;

 private:
  Eigen::Matrix2f to_grid_;
  Eigen::Array2f period_;  // In pixels, as is the next.
  Eigen::Array2f size_;
  float gain_;
};

}  // namespace kinet
