#pragma once

#include <kinet/kernels/maths/bend.h>
#include <kinet/kernels/maths/rows.h>
#include <kinet/kernels/maths/still.h>

namespace kinet::kernels {

/// The frame between two RGB or RGBA frames, at their full size, from a network's flow and mask.
struct ComposeFrame {
  FramePair pair;
  Pixels<const float> mask;  ///< The first frame's weight, at the flow's size. Without it, the time alone decides.
  Pixels<const float> made;  ///< The network's own colours, if they are to be used.
  BendMap bends;             ///< If it has no values, paths are straight.
  bool keep_still;
  Pixels<float> out;

  static constexpr int block = 6;  ///< In pixels of the flow.

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto y = static_cast<int>(index);
    const int shrink = pair.shrink;
    const Between down = among_cells(y, shrink, pair.flow.height);
    lanes.share(out.width, [&](int x) {
      const Between across = among_cells(x, shrink, pair.flow.width);
      const auto motion = corners_of(pair.flow, 0, down, across);
      const auto field = [&](int c) {
        return shrink == 1 ? pair.flow.at(0, y, x)[c] : static_cast<float>(shrink) * motion.value(c);
      };
      const Trail at{x, y, {field(0), field(1)}, {field(2), field(3)}};
      const auto weight = [&] {
        return !mask ? 1 - pair.time : shrink == 1 ? *mask.at(0, y, x) : corners_of(mask, 0, down, across).value(0);
      };
      const Bend bend = bends.values ? bends.at(pair, x, y) : Bend{};
      const auto blend = [&] {
        if (shrink > 1) return overlapped(x, y, bend.by, weight());
        return colour_near(pair.last, x, y, at.ahead + bend.by)
            .towards(colour_near(pair.first, x, y, at.back + bend.by), weight());
      };
      const auto own = [&] {
        return bends.values ? resampled(made, at, bend, weight(), pair.time) : colour_at(made, x, y);
      };
      Colour colour = made ? beyond_range(own(), blend) : blend();
      if (keep_still) colour = kept_still(pair, at, colour);
      float* pixel = out.at(0, y, x);
      pixel[0] = colour.r;
      pixel[1] = colour.g;
      pixel[2] = colour.b;
      if (out.channels == 4) pixel[3] = colour.a;
    });
  }

  /// Enlarged flow is only roughly right. So this is overlapped block motion compensation: the four blocks around a
  /// pixel each move it along a straight line, and those count most by which the two frames agree.
  KINET_HOST_DEVICE Colour overlapped(int x, int y, Shift bent, float weight) const {
    const Pixels<const float>& flow = pair.flow;
    const Between across = among_cells(x, block * pair.shrink, (flow.width + block - 1) / block);
    const Between down = among_cells(y, block * pair.shrink, (flow.height + block - 1) / block);
    const auto motion_of = [&](int k) {
      const auto centre = [](int i, int length) { return lesser(i * block + block / 2, length - 1); };
      return pair.motion_of_cell(centre(k % 2 == 0 ? across.low : across.high, flow.width),
                                 centre(k < 2 ? down.low : down.high, flow.height));
    };
    const auto share_of = [&](int k) {
      return (k % 2 == 0 ? 1 - across.fraction : across.fraction) * (k < 2 ? 1 - down.fraction : down.fraction);
    };
    Shift mean{};
    for (int k = 0; k < 4; ++k) mean = mean + motion_of(k) * share_of(k);
    float spread = 0;
    for (int k = 0; k < 4; ++k)
      spread += share_of(k) * (fabsf(motion_of(k).x - mean.x) + fabsf(motion_of(k).y - mean.y));
    const bool uniform = spread < 0.25F;

    Colour colour{};
    float total = 0;
    for (int k = 0; k < (uniform ? 1 : 4); ++k) {
      const Shift by = uniform ? mean : motion_of(k);
      const Colour before = colour_near(pair.first, x, y, bent + by * -pair.time);
      const Colour after = colour_near(pair.last, x, y, bent + by * (1 - pair.time));
      const float share = (share_of(k) + 1e-6F) / (Colour::faint + fabsf(before.luma() - after.luma()));
      total += share;
      colour = colour.towards(after.towards(before, weight), share / total);
    }
    return colour;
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
};
KINET_DECLARE_RUN(ComposeFrame);

}  // namespace kinet::kernels
