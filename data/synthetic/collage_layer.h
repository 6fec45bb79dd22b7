#pragma once

#include <kinet/data/synthetic/animation.h>
#include <kinet/data/synthetic/outline.h>
#include <kinet/data/synthetic/swatches.h>

#include <algorithm>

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

/// A textured shape, or a background, that drifts.
struct CollageLayer {
  const Texture* texture;
  const Photograph* photograph = nullptr;  ///< If set, it gives the colours, and the texture only the ragged edge.
  bool swaps_colours = false;
  Eigen::Affine2f to_texture = Eigen::Affine2f::Identity();
  Eigen::Array4f colour;
  Eigen::Array4f contrast;
  float brightening;  ///< Per unit of time.

  Eigen::Vector2f centre;
  Drift drift;
  std::optional<Outline> outline;                      ///< The background has none.
  std::optional<Eigen::Hyperplane<float, 2>> horizon;  ///< Without an outline, the layer may end at this line.
  float fringe = 0;                                    ///< How far the edge strays from the outline.
  float fringe_scale = 1;
  float softness = 1;  ///< The width of the edge.
  float shade = 0;     ///< If not 0, the layer is a shadow that takes this share of the light.

  CollageLayer(Random& random, Swatches& swatches, const Eigen::Array4f& palette, Purpose purpose);
  void show(Random& random, const Photograph& image);
  void cut_out(Random& random, float radius);
  void dim(float factor) {
    colour *= factor;
    contrast *= factor;
  }
  /// A bar or a plate that is fixed to this layer within `reach` of its centre, in the same material.
  CollageLayer part(Random& random, float reach) const;

  void paint(Size size, float time, std::vector<Eigen::Array4f>& canvas) const;
  void write_flow(float from, float to, FlowField& field) const;

 private:
  float cover_at(const Eigen::Vector2f& point) const;
  template <class Visit>
  void for_pixels(Size size, float time, const Visit& visit) const;
};

}  // namespace kinet
