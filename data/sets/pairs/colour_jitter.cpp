#include <kinet/data/sets/pairs/colour_jitter.h>

#include <algorithm>

namespace kinet {
namespace {

// Keeps the highest and the lowest of the three values. `sixths` is from -3 to 3.
void turn_hue(float* pixel, float sixths) {
  const auto [r, g, b] = std::array{pixel[0], pixel[1], pixel[2]};
  const float high = std::max({r, g, b});
  const float chroma = high - std::min({r, g, b});
  if (chroma == 0) return;
  const float hue = (high == r ? g - b : high == g ? 2 * chroma + b - r : 4 * chroma + r - g) / chroma + sixths;
  for (int c = 0; c < 3; ++c) {
    const float place = hue + static_cast<float>(11 - 2 * c);
    const float k = place - 6 * static_cast<float>(static_cast<int>(place / 6));
    pixel[c] = high - chroma * std::clamp(std::min(k, 4 - k), 0.0F, 1.0F);
  }
}

}  // namespace

ColourJitter ColourJitter::draw(Random& random, float spread, float hue_spread, bool swapped) {
  const auto factor = [&] { return random.uniform(1 - spread, 1 + spread); };
  ColourJitter jitter{.amounts = {factor(), factor(), factor(), random.uniform(-hue_spread, hue_spread)},
                      .swapped = swapped};
  for (int i = 3; i > 0; --i) std::swap(jitter.order.at(i), jitter.order.at(random.below(i + 1)));
  return jitter;
}

void ColourJitter::apply(const std::vector<std::span<float>>& images) const {
  const auto for_pixels = [&](const auto& visit) {
    for (const std::span<float> image : images) {
      for (size_t i = 0; i < image.size(); i += 3) visit(&image[i]);
    }
  };
  const auto grey = [red = swapped ? 2 : 0](const float* pixel) {
    return 0.2989F * pixel[red] + 0.587F * pixel[1] + 0.114F * pixel[2 - red];
  };
  for (const int change : order) {
    const float amount = amounts.at(change);
    const auto stretch = [amount](float* pixel, float from) {
      for (int c = 0; c < 3; ++c) pixel[c] = std::clamp(from + amount * (pixel[c] - from), 0.0F, 1.0F);
    };
    if (change == 0) for_pixels([&](float* pixel) { stretch(pixel, 0); });
    if (change == 2) for_pixels([&](float* pixel) { stretch(pixel, grey(pixel)); });
    if (change == 3) for_pixels([&](float* pixel) { turn_hue(pixel, 6 * amount); });
    if (change != 1) continue;
    double total = 0;
    double count = 0;
    for_pixels([&](const float* pixel) {
      total += grey(pixel);
      ++count;
    });
    for_pixels([&, mean = static_cast<float>(total / count)](float* pixel) { stretch(pixel, mean); });
  }
}

}  // namespace kinet
