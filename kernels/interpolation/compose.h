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
  static constexpr float faint = 10;              ///< In 8-bit levels. Frames that differ by less agree.
  static constexpr float sharpness = 1.75F;       ///< It makes up for the blur of their mean.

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
      const Colour before = colour_near(pair.first, x, y, offset + by * -pair.time, sharpness);
      const Colour after = colour_near(pair.last, x, y, offset + by * (1 - pair.time), sharpness);
      const float share = (share_of(k) + 1e-6F) / (faint + fabsf(before.luma() - after.luma()));
      total += share;
      colour = colour.towards(after.towards(before, weight), share / total);
    }
    return colour;
  }
};

/// What a network was shown and what it made of that, at the frames' full size.
struct NetworkFrames {
  Pixels<const float> first;
  Pixels<const float> last;
  Pixels<const float> predicted;

  /// What the network added to its own bilinear blend, in which the first frame has this `weight`.
  KINET_HOST_DEVICE Rgb residual(int x, int y, const PixelFlow& flow, float weight) const {
    const Colour blend = colour_near(last, x, y, flow.to_last).towards(colour_near(first, x, y, flow.to_first), weight);
    const Colour own = colour_at(predicted, x, y);
    return {own.r - ramp(blend.r, 0, 1), own.g - ramp(blend.g, 0, 1), own.b - ramp(blend.b, 0, 1)};
  }
};

/// The frame between two RGB or RGBA frames, at their full size and with their own levels, from a network's flow and
/// mask.
struct ComposeFrame {
  FramePair pair;
  Pixels<const float> mask;     ///< The first frame's weight, at the flow's size. Without it, the time alone decides.
  NetworkFrames shown;          ///< If they are given, the network's residual is added to the blend.
  float gain;                   ///< By which the levels were spread for the network.
  PathCorrections corrections;  ///< If it has no values, paths are straight.
  Stillness still;              ///< If it has no values, nothing is held still.
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    lanes.share(out.width, [&](int x) { make_pixel(x, static_cast<int>(index)); });
  }

  KINET_HOST_DEVICE void make_pixel(int x, int y) const {
    const PathCorrection path = corrections.values ? corrections.at(pair, x, y) : PathCorrection{};
    // The network's results are read where the same content lies on the straight path.
    const int column = Between(static_cast<float>(x) + path.offset.x + 0.5F, out.width).low;
    const int row = Between(static_cast<float>(y) + path.offset.y + 0.5F, out.height).low;
    const PixelFlow straight = pair.flow_at(column, row);
    const PixelFlow flow{straight.to_first + path.offset, straight.to_last + path.offset};
    const float weight = weight_at(column, row);
    const Rgb residual = shown.predicted ? shown.residual(column, row, straight, weight) : Rgb{};

    Colour colour = pair.shrink > 1
                        ? OverlappedBlocks::blend(pair, x, y, path.offset, weight)
                        : colour_near(pair.last, x, y, flow.to_last, path.sharpness)
                              .towards(colour_near(pair.first, x, y, flow.to_first, path.sharpness), weight);
    const float share = ramp(colour.a, 0.9F, 1) / gain;  // Elsewhere, the network saw the ground too.
    colour = {colour.r + share * residual.r, colour.g + share * residual.g, colour.b + share * residual.b, colour.a};
    colour = within_range(colour, x, y, flow);
    if (still.pixels) colour = held(colour, x, y, flow);

    float* pixel = out.at(0, y, x);
    const float unpremultiply = out.channels == 4 ? 1 / colour.a : 1;
    pixel[0] = colour.r * unpremultiply;
    pixel[1] = colour.g * unpremultiply;
    pixel[2] = colour.b * unpremultiply;
    if (out.channels == 4) pixel[3] = colour.a;
  }

  KINET_HOST_DEVICE float weight_at(int x, int y) const {
    if (!mask) return 1 - pair.time;
    return pair.shrink == 1 ? *mask.at(0, y, x) : pair.around(mask, x, y).value(0);
  }

  /// Video has levels beyond black and white. A new pixel goes no further beyond them than its two sources do.
  KINET_HOST_DEVICE Colour within_range(const Colour& colour, int x, int y, const PixelFlow& flow) const {
    if (lesser(lesser(colour.r, colour.g), colour.b) >= 0 &&
        greater(greater(colour.r, colour.g), colour.b) <= colour.a && colour.a > 0 && colour.a <= 1)
      return colour;
    const Colour one = colour_near(pair.first, x, y, flow.to_first);
    const Colour other = colour_near(pair.last, x, y, flow.to_last);
    if (colour.a < Colour::clear) return one.a < other.a ? one : other;
    const auto limited = [&](float level, float a, float b) {
      const float most = colour.a * greater(1.0F, greater(a / one.a, b / other.a));
      const float least = colour.a * lesser(0.0F, lesser(a / one.a, b / other.a));
      return (level > most ? most : level < least ? least : level) / greater(colour.a, 1.0F);
    };
    return {limited(colour.r, one.r, other.r), limited(colour.g, one.g, other.g), limited(colour.b, one.b, other.b),
            colour.a > 1 ? 1 : colour.a};
  }

  /// `moved` is the pixel's colour by its motion.
  KINET_HOST_DEVICE Colour held(const Colour& moved, int x, int y, const PixelFlow& flow) const {
    const Colour before = colour_at(pair.first, x, y);
    const Colour after = colour_at(pair.last, x, y);
    const Colour faded = before.towards(after, pair.time);
    const Stillness::Place here = still.place_at(x, y);
    const float hold = still.hold(x, y, here, flow, gain * moved.distance(faded));
    // Once a cross-fade is rounded to 8 bits, all pixels that change by a level do so halfway, and slow motion pulses.
    // So such a pixel may lean towards `moved` by under half a level, and a flow that explains the change
    // decides when it comes.
    const float leeway =
        lesser(before.distance(after), 1 / gain) * (1 - ramp(here.unexplained, 0.7F, 1)) * (0.45F / 255);
    const float apart = greater(greater(fabsf(moved.r - faded.r), fabsf(moved.g - faded.g)), fabsf(moved.b - faded.b));
    return moved.towards(faded, lesser(hold, 1 - leeway / greater(apart, leeway + 1e-9F)));
  }
};
KINET_DECLARE_RUN(ComposeFrame);

}  // namespace kinet::kernels
