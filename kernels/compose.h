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
    lanes.share(out.width, [&](int x) { make_pixel(x, static_cast<int>(index)); });
  }

  KINET_HOST_DEVICE void make_pixel(int x, int y) const {
    const Trail at = trail_at(x, y);
    Colour colour = moved(at, bends.values ? bends.at(pair, x, y) : Bend{});
    if (keep_still) colour = kept_still(pair, at, colour);
    float* pixel = out.at(0, y, x);
    pixel[0] = colour.r;
    pixel[1] = colour.g;
    pixel[2] = colour.b;
    if (out.channels == 4) pixel[3] = colour.a;
  }

  KINET_HOST_DEVICE auto around(const Pixels<const float>& map, int x, int y) const {
    return corners_of(map, 0, among_cells(y, pair.shrink, map.height), among_cells(x, pair.shrink, map.width));
  }

  KINET_HOST_DEVICE Trail trail_at(int x, int y) const {
    if (pair.shrink == 1) {
      const float* both = pair.flow.at(0, y, x);
      return {x, y, {both[0], both[1]}, {both[2], both[3]}};
    }
    const auto both = around(pair.flow, x, y);
    const auto gain = static_cast<float>(pair.shrink);
    return {x, y, Shift{both.value(0), both.value(1)} * gain, Shift{both.value(2), both.value(3)} * gain};
  }

  KINET_HOST_DEVICE Colour moved(const Trail& at, const Bend& bend) const {
    const float weight = !mask              ? 1 - pair.time
                         : pair.shrink == 1 ? *mask.at(0, at.y, at.x)
                                            : around(mask, at.x, at.y).value(0);
    const auto blend = [&] {
      if (pair.shrink > 1) return overlapped(at.x, at.y, bend.by, weight);
      return colour_near(pair.last, at.x, at.y, at.ahead + bend.by)
          .towards(colour_near(pair.first, at.x, at.y, at.back + bend.by), weight);
    };
    if (!made) return blend();
    return beyond_range(bends.values ? resampled(made, at, bend, weight, pair.time) : colour_at(made, at.x, at.y),
                        blend);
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
