#pragma once

#include <kinet/kernels/maths/cubic.h>
#include <kinet/kernels/maths/rows.h>

namespace kinet::kernels {

/// The frame between two RGB or RGBA frames, at their full size, from a network's flow and mask at 1/`shrink` of it.
///
/// With `keep_still`, a pixel that is the same in both frames stays so. The exception is a pixel that a small, fast
/// object crosses between the two frames, so the surroundings decide.
struct ComposeFrame {
  Pixels<const float> first;
  Pixels<const float> last;
  Pixels<const float> flow;  ///< To the first frame, and to the last.
  Pixels<const float> mask;  ///< The first frame's weight. Without it, the time alone decides.
  Pixels<const float> made;  ///< The network's own colours, if they are to be used.
  /// If given, at any size: the x and y of an offset at which the frame is read, since paths are not straight. The
  /// third channel, from 0 to 1, is how much of the blur of the network's bilinear sampling to undo.
  Pixels<const float> bend;
  int bend_cell;  ///< The side of its pixels.
  int shrink;
  float time;
  bool keep_still;
  Pixels<float> out;

  // Differences of colour, in 8-bit levels.
  static constexpr float same = 3;    ///< Compression leaves about this much.
  static constexpr float faint = 10;  ///< No object is lost by a change under this.
  static constexpr float distinct = 24;

  static constexpr int block = 6;  ///< In pixels of the flow.

  struct Colour {
    float r, g, b, a;

    KINET_HOST_DEVICE Colour towards(const Colour& other, float share) const {
      return {r + share * (other.r - r), g + share * (other.g - g), b + share * (other.b - b),
              a + share * (other.a - a)};
    }
    KINET_HOST_DEVICE float luma() const { return 76.2F * r + 149.7F * g + 29.1F * b; }
    /// Colour counts less than luma, since video blurs it across edges.
    KINET_HOST_DEVICE float distance(const Colour& other) const {
      const float colour = greater(fabsf(r - other.r), fabsf(b - other.b));
      return greater(greater(fabsf(luma() - other.luma()), 64 * colour), 255 * fabsf(a - other.a));
    }
  };

  struct Offset {
    float x, y;

    KINET_HOST_DEVICE Offset operator+(const Offset& other) const { return {x + other.x, y + other.y}; }
  };

  struct Bend {
    Offset by;
    float sharpness;
  };

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto y = static_cast<int>(index);
    const auto gain = static_cast<float>(shrink);
    const Between down = coarse(y, shrink, flow.height);
    lanes.share(out.width, [&](int x) {
      const Between across = coarse(x, shrink, flow.width);
      const auto motion = corners_of(flow, 0, down, across);
      const auto field = [&](int c) { return shrink == 1 ? flow.at(0, y, x)[c] : gain * motion.value(c); };
      const Offset back{field(0), field(1)};
      const Offset ahead{field(2), field(3)};
      const auto weight = [&] {
        return !mask ? 1 - time : shrink == 1 ? *mask.at(0, y, x) : corners_of(mask, 0, down, across).value(0);
      };
      const Bend bent = bend ? bend_at(x, y) : Bend{};
      const auto blend = [&] {
        if (shrink > 1) return overlapped(x, y, bent.by, weight());
        return sample(last, x, y, ahead + bent.by).towards(sample(first, x, y, back + bent.by), weight());
      };
      Colour colour =
          !made ? blend()
                : beyond_range(bend ? resampled(x, y, bent, back, ahead, weight()) : colour_at(made, x, y), blend);
      if (keep_still) colour = kept_still(colour, x, y, back, ahead);
      float* pixel = out.at(0, y, x);
      pixel[0] = colour.r;
      pixel[1] = colour.g;
      pixel[2] = colour.b;
      if (out.channels == 4) pixel[3] = colour.a;
    });
  }

  /// Where pixel `i` lies among the centres of `length` cells of this `side`.
  KINET_HOST_DEVICE static Between coarse(int i, int side, int length) {
    return {(static_cast<float>(i) + 0.5F) / static_cast<float>(side) - 0.5F, length};
  }

  /// The square of how far the pixel at this place moves between the two frames, in pixels of the flow.
  KINET_HOST_DEVICE float squared_speed(float x, float y) const {
    const float step = 1 / static_cast<float>(shrink);
    const float* both =
        flow.at(0, Between((y + 0.5F) * step, flow.height).low, Between((x + 0.5F) * step, flow.width).low);
    return (both[2] - both[0]) * (both[2] - both[0]) + (both[3] - both[1]) * (both[3] - both[1]);
  }

  /// The map of bends is coarse, so this keeps it from moving what stands still beside something that moves.
  KINET_HOST_DEVICE Bend bend_at(int x, int y) const {
    const auto around = corners_of(bend, 0, coarse(y, bend_cell, bend.height), coarse(x, bend_cell, bend.width));
    const Offset by{around.value(0), around.value(1)};
    const Offset own{static_cast<float>(x), static_cast<float>(y)};
    const float room = static_cast<float>(shrink * shrink) / 4 *
                       lesser(squared_speed(own.x, own.y), squared_speed(own.x + by.x, own.y + by.y));
    const float length = by.x * by.x + by.y * by.y;
    const float share = length > room ? sqrtf(room / length) : 1;
    return {{share * by.x, share * by.y}, around.value(2)};
  }

  KINET_HOST_DEVICE Colour resampled(int x, int y, const Bend& bent, Offset back, Offset ahead, float weight) const {
    const auto variance = [](float offset) { return (offset - floorf(offset)) * (1 - offset + floorf(offset)); };
    const auto taps = [&](int i, float by, int length, float to_first, float to_last) {
      const float blur = weight * variance(to_first) + (1 - weight) * variance(to_last);
      return Taps::sharp(static_cast<float>(i) + by, length, bent.sharpness * blur / 2);
    };
    const Rgb colour = sample_cubic(made, 0, taps(y, bent.by.y, made.height, back.y, ahead.y),
                                    taps(x, bent.by.x, made.width, back.x, ahead.x));
    // Rounding must not bring a level that the network cut off back into the range.
    const auto in_range = [](float level) { return level < 1e-5F ? 0 : level > 1 - 1e-5F ? 1 : level; };
    return {in_range(colour.r), in_range(colour.g), in_range(colour.b), 1};
  }

  /// The motion from the first frame to the last, at the centre of a block.
  KINET_HOST_DEVICE Offset motion_of_block(int column, int row) const {
    const float* both = flow.at(0, lesser(row * block + block / 2, flow.height - 1),
                                lesser(column * block + block / 2, flow.width - 1));
    const auto gain = static_cast<float>(shrink);
    return {gain * (both[2] - both[0]), gain * (both[3] - both[1])};
  }

  /// Enlarged flow is only roughly right. So this is overlapped block motion compensation: the four blocks around a
  /// pixel each move it along a straight line, and those count most by which the two frames agree.
  KINET_HOST_DEVICE Colour overlapped(int x, int y, Offset bent, float weight) const {
    const Between across = coarse(x, block * shrink, (flow.width + block - 1) / block);
    const Between down = coarse(y, block * shrink, (flow.height + block - 1) / block);
    const auto motion_of = [&](int k) {
      return motion_of_block(k % 2 == 0 ? across.low : across.high, k < 2 ? down.low : down.high);
    };
    const auto share_of = [&](int k) {
      return (k % 2 == 0 ? 1 - across.fraction : across.fraction) * (k < 2 ? 1 - down.fraction : down.fraction);
    };
    Offset mean{};
    for (int k = 0; k < 4; ++k) mean = {mean.x + share_of(k) * motion_of(k).x, mean.y + share_of(k) * motion_of(k).y};
    float spread = 0;
    for (int k = 0; k < 4; ++k)
      spread += share_of(k) * (fabsf(motion_of(k).x - mean.x) + fabsf(motion_of(k).y - mean.y));
    const bool uniform = spread < 0.25F;

    Colour colour{};
    float total = 0;
    for (int k = 0; k < (uniform ? 1 : 4); ++k) {
      const Offset by = uniform ? mean : motion_of(k);
      const Colour before = sample(first, x, y, bent + Offset{-time * by.x, -time * by.y});
      const Colour after = sample(last, x, y, bent + Offset{(1 - time) * by.x, (1 - time) * by.y});
      const float share = (share_of(k) + 1e-6F) / (faint + fabsf(before.luma() - after.luma()));
      total += share;
      colour = colour.towards(after.towards(before, weight), share / total);
    }
    return colour;
  }

  KINET_HOST_DEVICE static Colour colour_at(const Pixels<const float>& image, int x, int y) {
    const float* pixel = image.at(0, lesser(greater(y, 0), image.height - 1), lesser(greater(x, 0), image.width - 1));
    return {pixel[0], pixel[1], pixel[2], image.channels == 4 ? pixel[3] : 1};
  }

  KINET_HOST_DEVICE static Colour sample(const Pixels<const float>& image, int x, int y, Offset by) {
    const auto around = corners_of(image, 0, Between(static_cast<float>(y) + by.y, image.height),
                                   Between(static_cast<float>(x) + by.x, image.width));
    return {around.value(0), around.value(1), around.value(2), image.channels == 4 ? around.value(3) : 1};
  }

  /// The network gives no alpha, and it cuts off the levels that video has beyond black and white. The blend has both.
  template <class Blend>
  KINET_HOST_DEVICE Colour beyond_range(const Colour& own, const Blend& blend) const {
    const bool inside = lesser(lesser(own.r, own.g), own.b) > 0 && greater(greater(own.r, own.g), own.b) < 1;
    if (inside && out.channels == 3) return own;
    const Colour plain = blend();
    const auto pick = [](float value, float other) {
      return (value <= 0 && other < 0) || (value >= 1 && other > 1) ? other : value;
    };
    return {pick(own.r, plain.r), pick(own.g, plain.g), pick(own.b, plain.b), plain.a};
  }

  KINET_HOST_DEVICE Colour kept_still(const Colour& moved, int x, int y, Offset back, Offset ahead) const {
    const Colour before = colour_at(first, x, y);
    const Colour after = colour_at(last, x, y);
    const float change = before.distance(after);
    if (!(change < 2 * same)) return moved;
    const Colour still = before.towards(after, time);
    const float gap = moved.distance(still);
    const auto unchanged = [&](Offset by) { return sample(first, x, y, by).distance(sample(last, x, y, by)) < same; };
    // Either nothing that moves comes here, or it passes beneath.
    if (gap >= faint / 2 &&
        ((unchanged(back) && unchanged(ahead)) || is_overlaid(x, y, {ahead.x - back.x, ahead.y - back.y})))
      return still;
    const auto fading = [](float value, float end) { return lesser(greater(2 - 2 * value / end, 0.0F), 1.0F); };
    return moved.towards(still, fading(change, same) * fading(gap, faint));
  }

  /// Whether a pixel nearby is on the rim of something still that lies over a picture with this `motion`.
  KINET_HOST_DEVICE bool is_overlaid(int x, int y, Offset motion) const {
    const int step = 1 + lesser(out.width, out.height) / 400;
    for (int k = 0; k < 25; ++k) {
      const int i = x + (k % 5 - 2) * step;
      const int j = y + (k / 5 - 2) * step;
      const Colour before = colour_at(first, i, j);
      const float change = before.distance(colour_at(last, i, j));
      if (change >= same) continue;
      // A plain part of the moving picture is the same in both frames too, but the motion explains it.
      if (before.distance(sample(last, i, j, motion)) < distinct &&
          before.distance(sample(first, i, j, {-motion.x, -motion.y})) < distinct)
        continue;
      for (int side = 0; side < 4; ++side) {
        const int across = i + (side == 0 ? 2 : side == 1 ? -2 : 0);
        const int down = j + (side == 2 ? 2 : side == 3 ? -2 : 0);
        const Colour beside = colour_at(first, across, down);
        const Colour later = colour_at(last, across, down);
        const bool edge = lesser(before.distance(beside), before.distance(later)) > distinct &&
                          (beside.luma() > before.luma()) == (later.luma() > before.luma());
        if (beside.distance(later) > greater(2 * change, 0.5F) && (edge || change == 0)) return true;
      }
    }
    return false;
  }
};
KINET_DECLARE_RUN(ComposeFrame);

}  // namespace kinet::kernels
