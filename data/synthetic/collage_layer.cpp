#include <kinet/data/synthetic/collage_layer.h>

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

CollageLayer::CollageLayer(Random& random, Swatches& swatches, const Eigen::Array4f& palette, Purpose purpose)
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
  if (purpose == Purpose::flow && random.chance(0.2)) dim(random.uniform(0, 0.4));
}

void CollageLayer::show(Random& random, const Photograph& image) {
  photograph = &image;
  swaps_colours = random.chance(0.3);
  const Eigen::Rotation2Df turn =
      random.chance(0.4) ? random_rotation(random) : Eigen::Rotation2Df(random.uniform(-0.1, 0.1));
  const float scale = random.chance(0.15) ? random.uniform(0.3, 0.7) : random.uniform(0.7, 1.2);
  to_texture.linear() = turn * Eigen::Vector2f(random.chance(0.5) ? scale : -scale, scale).asDiagonal().toDenseMatrix();
  to_texture.translation() = image.pick_place(random);
  const float gain = random.chance(0.12) ? log_uniform(random, 0.1, 0.6) : random.uniform(0.6, 1.35);
  const float level = (1 - gain) * random.uniform(0, 0.7);
  for (int c = 0; c < 4; ++c) {
    contrast[c] = gain * random.uniform(0.85, 1.15);
    colour[c] = level + random.uniform(-0.04, 0.04);
  }
}

void CollageLayer::cut_out(Random& random, float radius) {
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

CollageLayer CollageLayer::part(Random& random, float reach) const {
  CollageLayer part = *this;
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

float CollageLayer::cover_at(const Eigen::Vector2f& point) const {
  if (!outline) return horizon ? std::clamp(horizon->signedDistance(point) / softness + 0.5F, 0.0F, 1.0F) : 1;
  float depth = outline->depth(point);
  if (fringe > 0 && std::abs(depth) < fringe + softness)
    depth += fringe * std::clamp(texture->sample(fringe_scale * point + to_texture.translation())[3], -1.0F, 1.0F);
  const float ramp = std::clamp(depth / softness + 0.5F, 0.0F, 1.0F);
  return ramp * ramp * (3 - 2 * ramp);
}

// Calls `visit(pixel index, point of the layer, share of the pixel that it covers)`.
template <class Visit>
void CollageLayer::for_pixels(Size size, float time, const Visit& visit) const {
  const float elapsed = time - 0.5F;
  Eigen::Affine2f placement = Eigen::Affine2f::Identity();
  placement.linear() += elapsed * drift.strain;
  placement.translation() = centre + drift.shift(elapsed);
  const Eigen::AlignedBox2i pixels =
      pixels_near(outline, placement, 1.5F * (fringe + softness) + drift.swell.norm(), size);
  const Eigen::Matrix2f back = placement.linear().inverse();
  for (int y = pixels.min().y(); y <= pixels.max().y(); ++y) {
    for (int x = pixels.min().x(); x <= pixels.max().x(); ++x) {
      const Eigen::Vector2f pixel = Eigen::Vector2i(x, y).cast<float>();
      Eigen::Vector2f unbent = back * (pixel - placement.translation());
      if (!drift.tilt.isZero(0)) {  // By the formula of Sherman and Morrison.
        const Eigen::Vector2f lean = elapsed * (back * (pixel - centre));
        unbent += lean * drift.tilt.dot(unbent) / std::max(1 - drift.tilt.dot(lean), 0.1F);
      }
      Eigen::Vector2f point = unbent;
      // Each round leaves under a tenth of the error, since the wave is shallow.
      for (int round = 0; round < 2 && drift.bends(); ++round) point = unbent - elapsed * (back * drift.bend(point));
      if (const float cover = cover_at(point); cover > 0) visit(int64_t{y} * size.width + x, point, cover);
    }
  }
}

void CollageLayer::paint(Size size, float time, std::vector<Eigen::Array4f>& canvas) const {
  const float light = 1 + (time - 0.5F) * brightening;
  for_pixels(size, time, [&](int64_t index, const Eigen::Vector2f& point, float cover) {
    Eigen::Array4f& pixel = canvas[index];
    if (shade > 0) {
      pixel *= 1 - cover * shade;
      return;
    }
    Eigen::Array4f texel =
        photograph != nullptr ? photograph->sample(to_texture * point) : texture->sample_sharply(to_texture * point);
    if (swaps_colours) texel = Eigen::Array4f(texel[2], texel[1], texel[0], 0);
    pixel += cover * ((light * (colour + contrast * texel)).max(0.0F).min(1.0F) - pixel);
  });
}

void CollageLayer::write_flow(float from, float to, FlowField& field) const {
  if (shade > 0) return;
  for_pixels(field.size, from, [&](int64_t index, const Eigen::Vector2f& point, float cover) {
    if (cover >= 0.5F)
      Eigen::Vector2f::Map(&field.vectors[2 * index]) = drift.place(point, to - 0.5F) - drift.place(point, from - 0.5F);
  });
}

}  // namespace kinet
