#include <kinet/data/synthetic/texture.h>

#include <algorithm>

namespace kinet {
namespace {

// Mostly a change of brightness, as in photographs, with `tint` of each channel's own.
Eigen::Array4f random_shift(Random& random, float tint) {
  Eigen::Array4f shift = Eigen::Array4f::Constant(random.uniform(-1, 1));
  for (int c = 0; c < 3; ++c) shift[c] += random.uniform(-tint, tint);
  return shift;
}

}  // namespace

Texture Texture::scattered(Random random) {
  const Eigen::Array4f base = 0.5F + 0.2F * random_shift(random, 0.9F);
  const float contrast = random.uniform(0.08, 0.4);
  const float tint = random.uniform(0.1, 0.8);
  Texture made(128, base);
  for (int64_t blobs = 20 + random.below(160); blobs > 0; --blobs) {
    const Eigen::Array4f colour = base + contrast * random_shift(random, tint);
    const float radius = 1 / random.uniform(1.0 / 40, 1.0 / 2.5);  // Small ones are far commoner, as in nature.
    made.add_blob(random, Outline(random, random.chance(0.5) ? 0 : 3, radius), colour);
  }
  for (int cell = 2; cell <= 32; cell *= 4) made.add_noise(random, cell, random.uniform(0, 0.08));
  made.blur(random.uniform(0.05, 0.25));
  for (Eigen::Array4f& texel : made.texels_) texel = texel.max(0.0F).min(1.0F);
  return made;
}

Texture Texture::dead_leaves(Random random) {
  constexpr int side = 256;
  constexpr float largest = 90;
  Texture made(side, Eigen::Array4f::Zero());
  const float smallest = log_uniform(random, 1.5, 10);
  const float slimmest = log_uniform(random, 0.1, 0.8);
  const float tint = random.uniform(0.1, 0.7);
  const float lines = random.chance(0.5) ? log_uniform(random, 0.1, 3) : 0;
  const auto colour = [&] { return Eigen::Array4f(random_shift(random, tint) * random.uniform(0.5, 2.5)); };
  // A density of 1 / radius^3 gives each octave the same area, which makes the image look alike at every scale.
  for (float area = 0; area < 1.5F * side * side;) {
    const float radius = 1 / std::sqrt(random.uniform(1 / (largest * largest), 1 / (smallest * smallest)));
    const int corners = random.chance(0.4) ? 0 : 3 + static_cast<int>(random.below(3));
    const Outline leaf(random, corners, radius, slimmest);
    const Eigen::Array4f leaf_colour = colour();
    const float slope = random.uniform(0, 0.6) / radius;
    made.add_blob(random, leaf, leaf_colour, random_rotation(random) * Eigen::Vector2f(slope, 0));
    area += radius * radius;
    if (!random.chance(lines * radius * radius / 2000)) continue;
    const float length = log_uniform(random, 6, 100);
    const Outline line(random, 0, length, 0.5 / length, 2 / length);
    made.add_blob(random, line, colour());
  }
  const float grain = log_uniform(random, 0.06, 0.8);
  for (int cell = 1; cell <= 64; cell *= 2) made.add_noise(random, cell, random.uniform(0, cell > 8 ? 0.7 : grain));
  made.blur(random.uniform(0.05, 0.2));

  Texture liveliness(side, Eigen::Array4f::Constant(0.8F));
  liveliness.add_noise(random, 64, random.uniform(0, 1.1));
  Texture fringe(side, Eigen::Array4f::Zero());
  const float roughness = random.uniform(0.4, 0.9);
  for (int cell = 32; cell >= 4; cell /= 2)
    fringe.add_noise(random, cell, std::pow(static_cast<float>(cell) / 32, roughness));
  fringe.blur(0.25F);
  for (size_t i = 0; i < made.texels_.size(); ++i) {
    made.texels_[i] *= std::max(liveliness.texels_[i][0], 0.05F);
    made.texels_[i][3] = fringe.texels_[i][0];
  }
  return made;
}

Eigen::Array4f Texture::sample_sharply(const Eigen::Vector2f& at) const {
  return cubic_sample(at, [&](int x, int y) -> const Eigen::Array4f& { return texels_[index(x, y)]; });
}

void Texture::add_blob(Random& random, const Outline& outline, const Eigen::Array4f& colour,
                       const Eigen::Vector2f& shading) {
  const auto centre_x = static_cast<int>(random.below(side_));
  const auto centre_y = static_cast<int>(random.below(side_));
  const Eigen::AlignedBox2i reach = outline.bounds(Eigen::Affine2f::Identity()).cast<int>();
  for (int y = reach.min().y() - 2; y <= reach.max().y() + 2; ++y) {
    for (int x = reach.min().x() - 2; x <= reach.max().x() + 2; ++x) {
      const Eigen::Vector2f point = Eigen::Vector2i(x, y).cast<float>();
      const float cover = std::clamp(outline.depth(point) + 0.5F, 0.0F, 1.0F);
      Eigen::Array4f& texel = texels_[index(centre_x + x, centre_y + y)];
      texel += cover * (colour + shading.dot(point) - texel);
    }
  }
}

void Texture::add_noise(Random& random, int cell, float strength) {
  const int cells = side_ / cell;
  std::vector<float> knots(static_cast<size_t>(cells) * cells);
  for (float& knot : knots) knot = random.uniform(-strength, strength);
  const auto part = [&](int position) { return static_cast<float>(position % cell) / static_cast<float>(cell); };
  std::vector<float> row(cells + 1);
  for (int y = 0; y < side_; ++y) {
    for (int i = 0; i <= cells; ++i) {
      const auto knot = [&](int j) { return knots[j % cells * cells + i % cells]; };
      row[i] = knot(y / cell) + part(y) * (knot(y / cell + 1) - knot(y / cell));
    }
    for (int x = 0; x < side_; ++x)
      texels_[index(x, y)] += row[x / cell] + part(x) * (row[x / cell + 1] - row[x / cell]);
  }
}

void Texture::blur(float strength) {
  for (const int down : {0, 1}) {
    const std::vector<Eigen::Array4f> sharp = texels_;
    for (int y = 0; y < side_; ++y) {
      for (int x = 0; x < side_; ++x) {
        const Eigen::Array4f sides = sharp[index(x - 1 + down, y - down)] + sharp[index(x + 1 - down, y + down)];
        texels_[index(x, y)] = (1 - 2 * strength) * sharp[index(x, y)] + strength * sides;
      }
    }
  }
}

}  // namespace kinet
