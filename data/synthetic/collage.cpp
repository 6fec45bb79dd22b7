#include <kinet/data/synthetic/collage.h>

#include <algorithm>

namespace kinet {

Collage::Collage(Size size, Random random, Swatches& swatches, Purpose purpose, bool rigid)
    : size_(size), grain_(random.fork(0)) {
  rigid                        ? compose_rigid(random.fork(1), swatches, purpose)
  : swatches.has_photographs() ? compose_photographed(random.fork(1), swatches, purpose)
                               : compose_drawn(random.fork(1), swatches, purpose);
}

void Collage::compose_drawn(Random random, Swatches& swatches, Purpose purpose) {
  const Eigen::Vector2f frame = Eigen::Vector2i(size_.width, size_.height).cast<float>();
  const float span = std::max(frame.minCoeff(), 32.0F);
  const float speed = std::min(span / 3, 96.0F) * random.uniform(0.04, 1);
  Eigen::Array4f palette;
  for (float& channel : palette) channel = random.uniform(0.85, 1.15);

  CollageLayer background(random, swatches, palette, purpose);
  background.centre = frame / 2;
  const float camera_speed = purpose == Purpose::flow ? speed * log_uniform(random, 0.08, 1) : speed;
  if (random.chance(0.9)) background.drift = Drift(random, camera_speed * random.uniform(0.5, 1), span / 2);
  layers_.push_back(background);
  for (int64_t shapes = 1 + random.below(2 + static_cast<int64_t>(span) / 20); shapes > 0; --shapes) {
    CollageLayer& layer = layers_.emplace_back(random, swatches, palette, purpose);
    const float radius = std::sqrt(log_uniform(random, 4, 0.55 * span) * random.uniform(4, 0.55 * span));
    layer.cut_out(random, radius);
    for (const int axis : {0, 1}) layer.centre[axis] = random.uniform(0, frame[axis]);
    // A thing at rest differs from the background only by parallax.
    const bool at_rest = random.chance(0.35);
    layer.drift = Drift(random, at_rest ? speed / 8 : speed, radius);
    const Drift& camera = background.drift;
    const float parallax = random.uniform(at_rest ? 0.8 : 0, at_rest ? 1.5 : 1);
    layer.drift.velocity += parallax * (camera.velocity + camera.strain * (layer.centre - background.centre));
    layer.drift.strain += parallax * camera.strain / 2;
    if (purpose != Purpose::flow || radius < 16 || radius > span / 3 || !random.chance(0.4)) continue;
    const CollageLayer body = layer;
    for (int64_t parts = 2 + random.below(6); parts > 0; --parts) layers_.push_back(body.part(random, radius));
  }
  if (random.chance(0.6)) noise_ = log_uniform(random, 0.4, 3.5);
  if (purpose == Purpose::flow && random.chance(0.5)) exposure_ = random.uniform(0.25, 1);
}

std::vector<Eigen::Array4f> Collage::expose(float time) const {
  const int64_t width = size_.width;
  std::vector<Eigen::Array4f> total(width * size_.height, Eigen::Array4f::Zero());
  std::vector<Eigen::Array4f> canvas = total;
  const auto count = static_cast<float>(instants_);
  for (int instant = 0; instant < instants_; ++instant) {
    const float offset = shutter_ * ((static_cast<float>(instant) + 0.5F) / count - 0.5F);
    for (const CollageLayer& layer : layers_) layer.paint(size_, time + offset, canvas);
    for (size_t i = 0; i < total.size(); ++i) total[i] += canvas[i] / count;
  }
  for (const int64_t step : {int64_t{1}, width}) {
    if (defocus_ == 0) break;
    canvas = total;
    for (int64_t i = 0; i < std::ssize(total) - step; ++i) {
      if (step == 1 && i % width == width - 1) continue;
      const Eigen::Array4f passed = defocus_ * (canvas[i + step] - canvas[i]);
      total[i] += passed;
      total[i + step] -= passed;
    }
  }
  return total;
}

Image Collage::draw(float time) const {
  Image image(size_);
  uint8_t* level = image.data();
  Random grain = grain_.fork(time == 0 ? 0 : 1);
  const float noise = time == 0 || time == 1 ? noise_ : 0;
  for (const Eigen::Array4f& pixel : expose(time)) {
    const double shared = grain.unit() - grain.unit();
    for (int c = 0; c < 3; ++c) {
      const auto error = static_cast<float>(2 * shared + 2 * grain.unit() - 1);  // Its variance is 1.
      *level++ =
          static_cast<uint8_t>(std::lrint(std::clamp(exposure_ * (255 * pixel[c] + noise * error), 0.0F, 255.0F)));
    }
  }
  return image;
}

FlowField Collage::flow(float from, float to) const {
  FlowField field(size_);
  for (const CollageLayer& layer : layers_) layer.write_flow(from, to, field);
  return field;
}

}  // namespace kinet
