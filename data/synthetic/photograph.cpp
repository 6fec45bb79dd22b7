#include <kinet/data/synthetic/photograph.h>

#include <algorithm>

namespace kinet {
namespace {

int mirrored_index(int i, int length) {
  if (i >= 0 && i < length) return i;
  const int within = (i % (2 * length) + 2 * length) % (2 * length);
  return within < length ? within : 2 * length - 1 - within;
}

// Calls `visit(pixel, share)` for the pixels of an axis that pixel `i` of a shrunk one covers.
template <class Visit>
void for_covered(int i, double shrink, int length, const Visit& visit) {
  for (auto pixel = static_cast<int>(i * shrink); pixel < (i + 1) * shrink; ++pixel) {
    const double covered = std::min(pixel + 1.0, (i + 1) * shrink) - std::max<double>(pixel, i * shrink);
    visit(std::min(pixel, length - 1), static_cast<float>(covered / shrink));
  }
}

}  // namespace

Photograph::Photograph(const Image& image, double shrink)
    : size_{std::max(static_cast<int>(image.size().width / shrink), 1),
            std::max(static_cast<int>(image.size().height / shrink), 1)} {
  const float gain = 255.0F / static_cast<float>(image.white());
  for (int y = 0; y < size_.height; ++y) {
    for (int x = 0; x < size_.width; ++x) {
      std::array<float, 3> sums{};
      for_covered(y, shrink, image.size().height, [&](int row, float down) {
        for_covered(x, shrink, image.size().width, [&](int column, float across) {
          for (int c = 0; c < 3; ++c) sums[c] += down * across * static_cast<float>(image.colour(column, row, c));
        });
      });
      const auto level = [&](int c) { return static_cast<uint8_t>(std::lrint(gain * sums[c])); };
      texels_.push_back({level(0), level(1), level(2), 0});
    }
  }
}

Eigen::Array4f Photograph::sample(const Eigen::Vector2f& at) const {
  return cubic_sample(
             at,
             [&](int x, int y) -> Eigen::Array4f {
               const auto& texel =
                   texels_[size_t{1} * mirrored_index(y, size_.height) * size_.width + mirrored_index(x, size_.width)];
               return Eigen::Array4i(texel[0], texel[1], texel[2], texel[3]).cast<float>();
             }) /
         255;
}

Eigen::Vector2f Photograph::pick_place(Random& random) const {
  Eigen::Vector2f best = Eigen::Vector2f::Zero();
  float most = -1;
  for (int64_t tries = 1 + random.below(8); tries > 0; --tries) {
    Eigen::Vector2f place;
    place.x() = random.uniform(0, size_.width);
    place.y() = random.uniform(0, size_.height);
    float change = 0;
    for (int i = 0; i < 12; ++i) {
      const Eigen::Vector2f near = place + random_rotation(random) * Eigen::Vector2f(4 * i, 0);
      change += (sample(near) - sample(near + Eigen::Vector2f(2, 1))).abs().sum();
    }
    if (change > most) {
      best = place;
      most = change;
    }
  }
  return best;
}

}  // namespace kinet
