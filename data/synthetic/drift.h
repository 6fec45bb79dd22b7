#pragma once

#include <kinet/data/synthetic/outline.h>

namespace kinet {

/// How a layer's points move in one unit of time. They are counted from its centre at time 1/2.
struct Drift {
  Eigen::Vector2f velocity = Eigen::Vector2f::Zero();
  Eigen::Matrix2f strain = Eigen::Matrix2f::Zero();
  Eigen::Vector2f swell = Eigen::Vector2f::Zero();  ///< These three are a wave, which bends the layer.
  Eigen::Vector2f wave_vector = Eigen::Vector2f::Zero();
  float phase = 0;
  Eigen::Vector2f tilt = Eigen::Vector2f::Zero();    ///< The perspective of a slanted plane.
  Eigen::Vector2f swerve = Eigen::Vector2f::Zero();  ///< How far it is off its straight path at time 1/2.

  Drift() = default;
  /// Of a thing of this radius, whose points move by up to about `speed`.
  Drift(Random& random, float speed, float radius);
  /// Of a plane that the camera approaches. A point p flees from `focus` at `rate + slope . p` times its distance.
  static Drift approached(const Eigen::Vector2f& focus, float rate, const Eigen::Vector2f& slope);

  bool bends() const { return wave_vector.x() != 0; }
  Eigen::Vector2f bend(const Eigen::Vector2f& point) const { return swell * std::sin(wave_vector.dot(point) + phase); }
  Eigen::Vector2f shift(float elapsed) const { return elapsed * velocity + (1 - 4 * elapsed * elapsed) * swerve; }
  /// Where a point is, so long after time 1/2.
  Eigen::Vector2f place(const Eigen::Vector2f& point, float elapsed) const {
    return (point + elapsed * (strain * point + bend(point)) + shift(elapsed)) / (1 + elapsed * tilt.dot(point));
  }
};

}  // namespace kinet
