#include <kinet/data/synthetic/drift.h>

#include <algorithm>

namespace kinet {

Drift::Drift(Random& random, float speed, float radius) {
  const float length = speed * random.uniform(0, 1);
  velocity = random_rotation(random) * Eigen::Vector2f(length, 0);
  const float most = std::min(0.5F * speed / radius, 0.2F) * random.uniform(0, 1);
  const float zoom = random.uniform(-0.5, 0.5);
  const float turn = random.uniform(-1, 1);
  strain << zoom, turn, -turn, zoom;
  for (float& entry : strain.reshaped()) entry = most * (entry + random.uniform(-0.4, 0.4));
  if (random.chance(0.5)) return;
  const float frequency = log_uniform(random, 0.01, 0.12);
  wave_vector = random_rotation(random) * Eigen::Vector2f(frequency, 0);
  const float height = std::min(0.25F * speed, 0.15F / frequency) * random.uniform(0, 1);
  swell = random_rotation(random) * Eigen::Vector2f(height, 0);
  phase = random.uniform(0, 2 * std::numbers::pi);
}

Drift Drift::approached(const Eigen::Vector2f& focus, float rate, const Eigen::Vector2f& slope) {
  Drift drift;
  drift.velocity = -rate * focus;
  drift.strain = rate * Eigen::Matrix2f::Identity() - focus * slope.transpose();
  drift.tilt = -slope;
  return drift;
}

}  // namespace kinet
