#pragma once

#include <kinet/kernels/interpolation/cubic_motion.h>
#include <kinet/kernels/interpolation/still_pixels.h>
#include <kinet/kernels/maths/rows.h>

namespace kinet::kernels {

/// Overlapped block motion compensation, for a flow that is smaller than the frames and so only roughly right. The four
/// blocks around a pixel each move it along a straight line, and those count most by which the two frames agree.
struct OverlappedBlocks {
  static constexpr int side = 6;                  ///< In pixels of the flow.
  static constexpr float uniform_spread = 0.25F;  ///< In pixels. Blocks whose motions differ by less move as one.

  /// `weight` is the first frame's, and both frames are sampled `offset` away.
  KINET_HOST_DEVICE static Colour blend(const FramePair& pair, int x, int y, Shift offset, float weight) {
    const Pixels<const float>& flow = pair.flow;
    const Between across = among_cells(x, side * pair.shrink, (flow.width + side - 1) / side);
    const Between down = among_cells(y, side * pair.shrink, (flow.height + side - 1) / side);
    const auto motion_of = [&](int k) {
      const auto centre = [](int i, int length) { return lesser(i * side + side / 2, length - 1); };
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
    const bool uniform = spread < uniform_spread;

    Colour colour{};
    float total = 0;
    for (int k = 0; k < (uniform ? 1 : 4); ++k) {
      const Shift by = uniform ? mean : motion_of(k);
      const Colour before = colour_near(pair.first, x, y, offset + by * -pair.time);
      const Colour after = colour_near(pair.last, x, y, offset + by * (1 - pair.time));
      const float share = (share_of(k) + 1e-6F) / (Colour::faint + fabsf(before.luma() - after.luma()));
      total += share;
      colour = colour.towards(after.towards(before, weight), share / total);
    }
    return colour;
  }
};

/// The frame between two RGB or RGBA frames, at their full size, from a network's flow and mask.
struct ComposeFrame {
  FramePair pair;
  Pixels<const float> mask;       ///< The first frame's weight, at the flow's size. Without it, the time alone decides.
  Pixels<const float> predicted;  ///< The network's own frame. Without it, the two frames are warped and blended.
  PathCorrections corrections;    ///< If it has no values, paths are straight.
  bool keep_still;
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    lanes.share(out.width, [&](int x) { make_pixel(x, static_cast<int>(index)); });
  }

  KINET_HOST_DEVICE void make_pixel(int x, int y) const {
    const PixelFlow at = flow_at(x, y);
    const float weight = weight_at(x, y);
    const PathCorrection path = corrections.values ? corrections.at(pair, x, y) : PathCorrection{};
    Colour colour = predicted ? predicted_colour(at, path, weight) : blended_colour(at, path.offset, weight);
    if (keep_still) colour = keep_still_pixel(pair, at, colour);
    float* pixel = out.at(0, y, x);
    pixel[0] = colour.r;
    pixel[1] = colour.g;
    pixel[2] = colour.b;
    if (out.channels == 4) pixel[3] = colour.a;
  }

  KINET_HOST_DEVICE auto around(const Pixels<const float>& map, int x, int y) const {
    return corners_of(map, 0, among_cells(y, pair.shrink, map.height), among_cells(x, pair.shrink, map.width));
  }

  KINET_HOST_DEVICE PixelFlow flow_at(int x, int y) const {
    if (pair.shrink == 1) {
      const float* both = pair.flow.at(0, y, x);
      return {x, y, {both[0], both[1]}, {both[2], both[3]}};
    }
    const auto both = around(pair.flow, x, y);
    const auto gain = static_cast<float>(pair.shrink);
    return {x, y, Shift{both.value(0), both.value(1)} * gain, Shift{both.value(2), both.value(3)} * gain};
  }

  KINET_HOST_DEVICE float weight_at(int x, int y) const {
    if (!mask) return 1 - pair.time;
    return pair.shrink == 1 ? *mask.at(0, y, x) : around(mask, x, y).value(0);
  }

  KINET_HOST_DEVICE Colour blended_colour(const PixelFlow& at, Shift offset, float weight) const {
    if (pair.shrink > 1) return OverlappedBlocks::blend(pair, at.x, at.y, offset, weight);
    return colour_near(pair.last, at.x, at.y, at.to_last + offset)
        .towards(colour_near(pair.first, at.x, at.y, at.to_first + offset), weight);
  }

  /// The network gives no alpha, and it clamps the levels that video has beyond black and white. The blend has both.
  KINET_HOST_DEVICE Colour predicted_colour(const PixelFlow& at, const PathCorrection& path, float weight) const {
    const Colour own =
        corrections.values ? sample_on_cubic_path(predicted, at, path, weight) : colour_at(predicted, at.x, at.y);
    const bool inside = lesser(lesser(own.r, own.g), own.b) > 0 && greater(greater(own.r, own.g), own.b) < 1;
    if (inside && out.channels == 3) return own;
    const Colour blend = blended_colour(at, path.offset, weight);
    const auto pick = [](float value, float other) {
      return (value <= 0 && other < 0) || (value >= 1 && other > 1) ? other : value;
    };
    return {pick(own.r, blend.r), pick(own.g, blend.g), pick(own.b, blend.b), blend.a};
  }
};
KINET_DECLARE_RUN(ComposeFrame);

}  // namespace kinet::kernels
