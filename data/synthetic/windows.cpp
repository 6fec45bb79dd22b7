#include <kinet/data/synthetic/windows.h>

namespace kinet {

Windows::Windows(Random& random) : to_grid_(random_rotation(random).toRotationMatrix()) {
  const float period = log_uniform(random, 5, 40);
  for (const int axis : {0, 1}) {
    period_[axis] = period * random.uniform(0.7, 1.4);
    size_[axis] = period_[axis] * random.uniform(0.3, 0.9);
  }
  if (random.chance(0.2)) size_.y() = 2 * period_.y();  // Stripes.
  gain_ = random.chance(0.7) ? random.uniform(0.2, 0.85) : random.uniform(1.15, 1.8);
}

float Windows::gain_at(const Eigen::Vector2f& point) const {
  const Eigen::Array2f cells = (to_grid_ * point).array() / period_;
  const Eigen::Array2f inside = size_ / 2 - (cells - cells.round()).abs() * period_;
  return 1 + (gain_ - 1) * (inside / 1.2F + 0.5F).max(0.0F).min(1.0F).prod();
}

}  // namespace kinet
