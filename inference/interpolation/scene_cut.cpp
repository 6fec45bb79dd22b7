#include <kinet/inference/interpolation/scene_cut.h>
#include <kinet/inference/pixels/network_input.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>

namespace kinet {
namespace {

using Luma = Eigen::ArrayXXf;  // x is the first index.

// Lengths are in pixels of a thumbnail, and levels from 0 to 1.
struct CutConstants {
  static constexpr int block = 16;
  static constexpr int reach = 12;
  static constexpr int detail_radius = 3;     // Detail is what a mean over this radius takes away.
  static constexpr float faint = 0.003F;      // The energy of detail that is too weak to count, at a spread of 1.
  static constexpr float good_match = 0.08F;  // The search for a block ends here.
  static constexpr float blank = 0.001F;      // A picture with this spread is noise on a plain ground.
  static constexpr float unrelated = 0.62F;
  static constexpr float held = 0.03F;  // Under this difference, a drawing of an animation is shown again.
};

Luma luma_of(const float* thumbnail) {
  const Eigen::Map<const Eigen::Matrix3Xf> colours(thumbnail, 3, int64_t{thumbnail_size.width} * thumbnail_size.height);
  return (Eigen::RowVector3f(0.299F, 0.587F, 0.114F) * colours).reshaped(thumbnail_size.width, thumbnail_size.height);
}

float spread_of(const Luma& luma) { return std::sqrt((luma - luma.mean()).square().mean()); }

// The width of the bars at the left and the right of both frames, with the two columns over which their edge is
// blurred.
Eigen::Index bar_width(const Luma& first, const Luma& last) {
  const Eigen::Index width = first.rows();
  const float plain = 0.05F * std::max(spread_of(first), spread_of(last));
  const auto is_bar = [&](Eigen::Index x) {
    return std::max((first.row(x) - first(0, 0)).abs().maxCoeff(), (last.row(x) - first(0, 0)).abs().maxCoeff()) <
           plain;
  };
  Eigen::Index bar = 0;
  while (bar < width / 2 && is_bar(bar) && is_bar(width - 1 - bar)) ++bar;
  return bar == 0 ? 0 : std::min(bar + 2, width * 3 / 8);
}

// A thumbnail's content, with the light taken out.
struct Content {
  Luma luma;
  float brightness = luma.mean();
  float spread = spread_of(luma);
  Luma normal = (luma - brightness) / (spread + CutConstants::blank / 10);
  Luma detail = normal - blurred(blurred(normal));

  // Along x, and transposed.
  static Luma blurred(const Luma& image) {
    constexpr int radius = CutConstants::detail_radius;
    Luma out = Luma::Zero(image.cols(), image.rows());
    for (Eigen::Index x = 0; x < image.rows(); ++x) {
      for (Eigen::Index i = x - radius; i <= x + radius; ++i)
        out.col(x) += image.row(std::clamp<Eigen::Index>(i, 0, image.rows() - 1)).transpose();
    }
    return out / (2 * radius + 1);
  }
};

struct Match {
  Eigen::Array2i start, size, offset = {0, 0};
  float cost = 1;

  auto here(const Luma& image) const { return image.block(start.x(), start.y(), size.x(), size.y()); }
  auto there(const Luma& image) const {
    return image.block(start.x() + offset.x(), start.y() + offset.y(), size.x(), size.y());
  }
};

// Searches in growing squares. Only the part of the block that stays in view counts, which must be half of it.
Match best_match(const Match& block, const Luma& first, const Luma& last) {
  const Eigen::Array2i whole(static_cast<int>(first.rows()), static_cast<int>(first.cols()));
  Match best = block;
  for (int ring = 0; ring <= CutConstants::reach && best.cost > CutConstants::good_match; ++ring) {
    for (int down = -ring; down <= ring; ++down) {
      for (int right = -ring; right <= ring; right += std::abs(down) == ring ? 1 : 2 * ring) {
        const Eigen::Array2i offset(right, down);
        const Eigen::Array2i start = block.start.max(-offset);
        Match match{start, ((block.start + block.size).min(whole - offset) - start).max(0), offset};
        if (2 * match.size.prod() < block.size.prod()) continue;
        match.cost = (match.here(first) - match.there(last)).square().mean() /
                     ((match.here(first).square() + match.there(last).square()).mean() + CutConstants::faint);
        if (match.cost < best.cost) best = match;
      }
    }
  }
  return best;
}

}  // namespace

SceneChange SceneChange::between(const float* thumbnails) {
  const Luma from = luma_of(thumbnails);
  const Luma to = luma_of(thumbnails + 3 * from.size());
  const Eigen::Array2i bars(static_cast<int>(bar_width(from, to)),
                            static_cast<int>(bar_width(from.transpose(), to.transpose())));
  const Match inside{bars, Eigen::Array2i(thumbnail_size.width, thumbnail_size.height) - 2 * bars};
  const Content first{inside.here(from)};
  const Content last{inside.here(to)};

  const Eigen::Array2i blocks = (inside.size + CutConstants::block / 2) / CutConstants::block;
  const auto count = static_cast<float>(blocks.prod());
  float costs = 0;
  float weights = 0;
  float with_light = 0;
  float without_light = 0;
  for (int i = 0; i < blocks.prod(); ++i) {
    const Eigen::Array2i place(i % blocks.x(), i / blocks.x());
    const Eigen::Array2i start = place * inside.size / blocks;
    const Match block{start, (place + 1) * inside.size / blocks - start};
    const Match match = best_match(block, first.detail, last.detail);
    const float energy = (block.here(first.detail).square() + block.here(last.detail).square()).mean() / 2;
    const float weight = energy / (energy + 10 * CutConstants::faint);
    costs += weight * match.cost;
    weights += weight;
    with_light += (match.here(first.luma) - match.there(last.luma)).abs().mean() / count;
    without_light += (match.here(first.normal) - match.there(last.normal)).abs().mean() / count;
  }

  // One small thing on a plain ground cannot make a cut. Beside a blank frame, only the step of the light tells.
  const float lost = costs / std::max(weights, count / 3);
  const float step = std::abs(first.brightness - last.brightness) + std::abs(first.spread - last.spread);
  const float weaker = std::min(first.spread, last.spread);
  const float trust = weaker * weaker / (weaker * weaker + CutConstants::blank * CutConstants::blank);
  constexpr float flat = 0.06F;  // It keeps noise in a flat picture from counting as a fade.
  return {std::lerp(std::min(step, 1.0F), lost, trust), with_light / (flat + (first.spread + last.spread) / 2) >
                                                            0.05F + 2 * without_light * weaker / (flat + weaker)};
}

bool is_cut(float difference, float threshold, const DifferenceOf& difference_of) {
  if (!(difference > threshold)) return false;
  // The shot goes on behind a flash, or behind something that sweeps past the lens.
  if (difference_of(-1, 1).value_or(1) <= threshold || difference_of(0, 2).value_or(1) <= threshold) return false;
  if (difference > CutConstants::unrelated) return true;
  // Fast action changes every frame, or in an animation every drawing, by about as much.
  std::optional<float> before = 0;
  for (int frame = 0; before && *before < CutConstants::held; --frame) before = difference_of(frame - 1, frame);
  return difference - std::max(before.value_or(0), difference_of(1, 2).value_or(0)) > threshold * 2 / 3;
}

}  // namespace kinet
