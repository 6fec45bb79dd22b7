#include <kinet/data/synthetic/outline.h>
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

Texture::Texture(Random random) {
  const Eigen::Array4f base = 0.5F + 0.2F * random_shift(random, 0.9F);
  const float contrast = random.uniform(0.08, 0.4);
  const float tint = random.uniform(0.1, 0.8);
  texels_.assign(size_t{side} * side, base);
  for (int64_t blobs = 20 + random.below(160); blobs > 0; --blobs) {
    add_blob(random, base + contrast * random_shift(random, tint));
  }
  for (int cell = 2; cell <= 32; cell *= 4) add_noise(random, cell, random.uniform(0, 0.08));
  blur(random.uniform(0.05, 0.25));
  for (Eigen::Array4f& texel : texels_) texel = texel.max(0.0F).min(1.0F);
}

void Texture::add_blob(Random& random, const Eigen::Array4f& colour) {
  const float radius = 1 / random.uniform(1.0 / 40, 1.0 / 2.5);  // Small ones are far commoner, as in nature.
  const Outline outline(random, random.chance(0.5) ? 0 : 3, radius);
  const auto centre_x = static_cast<int>(random.below(side));
  const auto centre_y = static_cast<int>(random.below(side));
  const int reach = static_cast<int>(radius) + 1;
  for (int y = -reach; y <= reach; ++y) {
    for (int x = -reach; x <= reach; ++x) {
      const float cover = std::clamp(outline.depth(Eigen::Vector2i(x, y).cast<float>()) + 0.5F, 0.0F, 1.0F);
      Eigen::Array4f& texel = texels_[index(centre_x + x, centre_y + y)];
      texel += cover * (colour - texel);
    }
  }
}

void Texture::add_noise(Random& random, int cell, float strength) {
  const int cells = side / cell;
  std::vector<float> knots(static_cast<size_t>(cells) * cells);
  for (float& knot : knots) knot = random.uniform(-strength, strength);
  const auto part = [&](int position) { return static_cast<float>(position % cell) / static_cast<float>(cell); };
  std::vector<float> row(cells + 1);
  for (int y = 0; y < side; ++y) {
    for (int i = 0; i <= cells; ++i) {
      const auto knot = [&](int j) { return knots[j % cells * cells + i % cells]; };
      row[i] = knot(y / cell) + part(y) * (knot(y / cell + 1) - knot(y / cell));
    }
    for (int x = 0; x < side; ++x)
      texels_[index(x, y)] += row[x / cell] + part(x) * (row[x / cell + 1] - row[x / cell]);
  }
}

void Texture::blur(float strength) {
  for (const int down : {0, 1}) {
    const std::vector<Eigen::Array4f> sharp = texels_;
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        const Eigen::Array4f sides = sharp[index(x - 1 + down, y - down)] + sharp[index(x + 1 - down, y + down)];
        texels_[index(x, y)] = (1 - 2 * strength) * sharp[index(x, y)] + strength * sides;
      }
    }
  }
}

}  // namespace kinet
