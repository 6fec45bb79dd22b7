#include <kinet/data/synthetic/outline.h>

#include <algorithm>
#include <numbers>

namespace kinet {

Outline::Outline(Random& random, int corners, float radius, double slimmest, double roundest) {
  const double turn = 2 * std::numbers::pi;
  const Eigen::Rotation2Df rotation = random_rotation(random);
  axes_ =
      rotation.toRotationMatrix() * Eigen::Vector2f(radius, radius * random.uniform(slimmest, roundest)).asDiagonal();
  to_circle_ = axes_.inverse();
  for (int i = 0; i < corners; ++i) {
    const float angle = random.uniform(turn * i / corners, turn * (i + 0.45) / corners);
    corners_.emplace_back(axes_ * Eigen::Vector2f(std::cos(angle), std::sin(angle)));
  }

  for (size_t i = 0; i < corners_.size(); ++i)
    edges_.push_back(Eigen::Hyperplane<float, 2>::Through(corners_[i], corners_[(i + 1) % corners_.size()]));
}

float Outline::depth(const Eigen::Vector2f& point) const {
  if (edges_.empty()) {
    const Eigen::Vector2f on_circle = to_circle_ * point;
    const float radius = on_circle.norm();
    const float slope = (to_circle_.transpose() * on_circle).norm();
    return slope > 0 ? (1 - radius) * radius / slope : axes_.col(1).norm();
  }
  float least = edges_[0].signedDistance(point);
  for (size_t i = 1; i < edges_.size(); ++i) least = std::min(least, edges_[i].signedDistance(point));
  return least;
}

Eigen::AlignedBox2f Outline::bounds(const Eigen::Affine2f& placement) const {
  if (corners_.empty()) {
    const Eigen::Vector2f reach = (placement.linear() * axes_).rowwise().norm();
    return {placement.translation() - reach, placement.translation() + reach};
  }
  Eigen::AlignedBox2f box;
  for (const Eigen::Vector2f& corner : corners_) box.extend(placement * corner);
  return box;
}

Eigen::AlignedBox2i pixels_near(const std::optional<Outline>& outline, const Eigen::Affine2f& placement, float margin,
                                Size size) {
  Eigen::AlignedBox2f area(Eigen::Vector2f::Zero(), Eigen::Vector2i(size.width - 1, size.height - 1).cast<float>());
  if (outline) {
    const Eigen::AlignedBox2f box = outline->bounds(placement);
    area.clamp({box.min().array() - margin, box.max().array() + margin});
  }
  return area.isEmpty() ? Eigen::AlignedBox2i() : area.cast<int>();
}

}  // namespace kinet
