#include <kinet/data/synthetic/collage.h>

#include <algorithm>

namespace kinet {

/// How a layer's points move in one unit of time. They are counted from its centre at time 1/2.
struct Collage::Drift {
  Eigen::Vector2f velocity = Eigen::Vector2f::Zero();
  Eigen::Matrix2f strain = Eigen::Matrix2f::Zero();
  Eigen::Vector2f swell = Eigen::Vector2f::Zero();  // These three are a wave, which bends the layer.
  Eigen::Vector2f wave_vector = Eigen::Vector2f::Zero();
  float phase = 0;

  Drift() = default;

  /// Of a thing of this radius, whose points move by up to about `speed`.
  Drift(Random& random, float speed, float radius) {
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

  bool bends() const { return wave_vector.x() != 0; }
  Eigen::Vector2f bend(const Eigen::Vector2f& point) const { return swell * std::sin(wave_vector.dot(point) + phase); }
  Eigen::Vector2f at(const Eigen::Vector2f& point) const { return velocity + strain * point + bend(point); }
};

const Texture& Swatches::pick(Random& random) {
  const int64_t index = random.below(count);
  std::optional<Texture>& texture = textures_.at(index);
  std::call_once(made_.at(index), [&] { texture = Texture::dead_leaves(random_.fork(index)); });
  return texture.value();
}

struct Collage::Layer {
  const Texture* texture;
  Eigen::Affine2f to_texture = Eigen::Affine2f::Identity();
  Eigen::Array4f colour;
  Eigen::Array4f contrast;
  float brightening;  // Per unit of time.

  Eigen::Vector2f centre;
  Drift drift;
  std::optional<Outline> outline;  // The background has none.
  float fringe = 0;                // How far the edge strays from the outline.
  float fringe_scale = 1;
  float softness = 1;  // The width of the edge.
  float shade = 0;     // If not 0, the layer is a shadow that takes this share of the light.

  Layer(Random& random, Swatches& swatches, const Eigen::Array4f& palette, Purpose purpose)
      : texture(&swatches.pick(random)) {
    const float scale = random.uniform(0.3, 1.15);
    const float stretch = random.chance(0.2) ? log_uniform(random, 0.1, 1) : 1;
    // Made things have edges that run along the rows and the columns.
    const Eigen::Rotation2Df slant =
        random.chance(0.5) ? random_rotation(random) : Eigen::Rotation2Df(static_cast<float>(random.below(2)) * 1.57F);
    to_texture.linear() = random_rotation(random).toRotationMatrix();
    to_texture.linear() *= Eigen::Vector2f(scale, scale * stretch).asDiagonal() * slant.toRotationMatrix();
    for (float& offset : to_texture.translation()) offset = random.uniform(0, 256);
    const float light = random.uniform(0.08, 0.8);
    const float saturation = random.chance(0.25) ? 0.6F : 0.2F;
    const float strength = random.chance(0.08) ? log_uniform(random, 0.01, 0.05) : random.uniform(0.05, 0.25);
    for (int c = 0; c < 4; ++c) {
      colour[c] = light * (palette[c] + random.uniform(-saturation, saturation));
      contrast[c] = strength * random.uniform(0.75, 1.25);
    }
    brightening = random.chance(0.3) ? random.uniform(-0.05, 0.05) : 0;
    if (purpose == Purpose::flow && random.chance(0.3)) contrast *= log_uniform(random, 0.03, 0.4);
    if (purpose == Purpose::flow && random.chance(0.2)) {
      const float dimming = random.uniform(0, 0.4);
      colour *= dimming;
      contrast *= dimming;
    }
  }

  void cut_out(Random& random, float radius) {
    const int corners = random.chance(0.4) ? 0 : 3 + static_cast<int>(random.below(4));
    if (random.chance(0.2)) {
      outline.emplace(random, 0, 2 * radius, 0.4 / radius, 3 / radius);
    } else {
      outline.emplace(random, corners, radius, 0.25);
      if (random.chance(0.5)) fringe = std::min(radius * random.uniform(0.1, 0.6), 24.0F);
      fringe_scale = std::min(random.uniform(4, 16) / std::max(fringe, 1.0F), 1.5F);
    }
    softness = random.chance(0.8) ? random.uniform(1.1, 2) : random.uniform(2, 5);
    if (!random.chance(0.06)) return;
    shade = random.uniform(0.1, 0.4);
    softness = random.uniform(2, 12);
  }

  /// A bar or a plate that is fixed to this layer within `reach` of its centre, in the same material.
  Layer part(Random& random, float reach) const {
    Layer part = *this;
    const Eigen::Vector2f offset = random_rotation(random) * Eigen::Vector2f(reach * random.uniform(0.2, 1), 0);
    part.centre += offset;
    part.drift.velocity += drift.strain * offset;
    part.drift.phase += drift.wave_vector.dot(offset);
    part.colour *= random.uniform(0.6, 1.3);
    const float radius = reach * random.uniform(0.4, 1.1);
    const bool bar = random.chance(0.7);
    part.outline.emplace(random, random.chance(0.5) ? 0 : 4, radius, bar ? 1 / radius : 0.3, bar ? 6 / radius : 1);
    part.fringe = 0;
    return part;
  }

  float cover_at(const Eigen::Vector2f& point) const {
    if (!outline) return 1;
    float depth = outline->depth(point);
    if (fringe > 0 && std::abs(depth) < fringe + softness)
      depth += fringe * std::clamp(texture->sample(fringe_scale * point + to_texture.translation())[3], -1.0F, 1.0F);
    const float ramp = std::clamp(depth / softness + 0.5F, 0.0F, 1.0F);
    return ramp * ramp * (3 - 2 * ramp);
  }

  /// Calls `visit(pixel index, point of the layer, share of the pixel that it covers)`.
  template <class Visit>
  void for_pixels(Size size, float time, const Visit& visit) const {
    const float elapsed = time - 0.5F;
    Eigen::Affine2f placement = Eigen::Affine2f::Identity();
    placement.linear() += elapsed * drift.strain;
    placement.translation() = centre + elapsed * drift.velocity;
    const Eigen::AlignedBox2i pixels =
        pixels_near(outline, placement, 1.5F * (fringe + softness) + drift.swell.norm(), size);
    const Eigen::Matrix2f back = placement.linear().inverse();
    for (int y = pixels.min().y(); y <= pixels.max().y(); ++y) {
      for (int x = pixels.min().x(); x <= pixels.max().x(); ++x) {
        const Eigen::Vector2f unbent = back * (Eigen::Vector2i(x, y).cast<float>() - placement.translation());
        Eigen::Vector2f point = unbent;
        // Each round leaves under a tenth of the error, since the wave is shallow.
        for (int round = 0; round < 2 && drift.bends(); ++round) point = unbent - elapsed * (back * drift.bend(point));
        if (const float cover = cover_at(point); cover > 0) visit(int64_t{y} * size.width + x, point, cover);
      }
    }
  }
};

Collage::Collage(Size size, Random random, Swatches& swatches, Purpose purpose) : size_(size), grain_(random.fork(0)) {
  random = random.fork(1);
  const Eigen::Vector2f frame = Eigen::Vector2i(size.width, size.height).cast<float>();
  const float span = std::max(frame.minCoeff(), 32.0F);
  const float speed = std::min(span / 3, 96.0F) * random.uniform(0.04, 1);
  Eigen::Array4f palette;
  for (float& channel : palette) channel = random.uniform(0.85, 1.15);

  Layer background(random, swatches, palette, purpose);
  background.centre = frame / 2;
  const float camera_speed = purpose == Purpose::flow ? speed * log_uniform(random, 0.08, 1) : speed;
  if (random.chance(0.9)) background.drift = Drift(random, camera_speed * random.uniform(0.5, 1), span / 2);
  layers_.push_back(background);
  for (int64_t shapes = 1 + random.below(2 + static_cast<int64_t>(span) / 20); shapes > 0; --shapes) {
    Layer& layer = layers_.emplace_back(random, swatches, palette, purpose);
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
    const Layer body = layer;
    for (int64_t parts = 2 + random.below(6); parts > 0; --parts) layers_.push_back(body.part(random, radius));
  }
  if (random.chance(0.6)) noise_ = log_uniform(random, 0.4, 3.5);
  if (purpose == Purpose::flow && random.chance(0.5)) exposure_ = random.uniform(0.25, 1);
}

Collage::~Collage() = default;

Image Collage::draw(float time) const {
  std::vector<Eigen::Array4f> canvas(static_cast<size_t>(size_.width) * size_.height, Eigen::Array4f::Zero());
  for (const Layer& layer : layers_) {
    const float light = 1 + (time - 0.5F) * layer.brightening;
    layer.for_pixels(size_, time, [&](int64_t index, const Eigen::Vector2f& point, float cover) {
      Eigen::Array4f& pixel = canvas[index];
      if (layer.shade > 0) {
        pixel *= 1 - cover * layer.shade;
        return;
      }
      const Eigen::Array4f texel = layer.texture->sample_sharply(layer.to_texture * point);
      pixel += cover * ((light * (layer.colour + layer.contrast * texel)).max(0.0F).min(1.0F) - pixel);
    });
  }
  Image image(size_);
  uint8_t* level = image.data();
  Random grain = grain_.fork(time == 0 ? 0 : 1);
  const float noise = time == 0 || time == 1 ? noise_ : 0;
  for (const Eigen::Array4f& pixel : canvas) {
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
  for (const Layer& layer : layers_) {
    if (layer.shade > 0) continue;
    layer.for_pixels(size_, from, [&](int64_t index, const Eigen::Vector2f& point, float cover) {
      if (cover >= 0.5F) Eigen::Vector2f::Map(&field.vectors[2 * index]) = (to - from) * layer.drift.at(point);
    });
  }
  return field;
}

}  // namespace kinet
