// The pixels of a new frame. This file follows stillness-inl.h.

/// Overlapped block motion compensation, for a flow that is smaller than the frames and so only roughly right. The four
/// blocks around a pixel each move it along a straight line, and those count most by which the two frames agree.
struct OverlappedBlocks {
  static constexpr int side = 6;                  ///< In pixels of the flow.
  static constexpr float uniform_spread = 0.25F;  ///< In pixels. Blocks whose motions differ by less move as one.
  static constexpr float faint = 10;              ///< In 8-bit levels. Frames that differ by less agree.
  static constexpr float sharpness = 1.75F;       ///< It makes up for the blur of their mean.

  Between across, down;

  KINET_PACKET static OverlappedBlocks around(const FramePair& pair, Int x, Int y) {
    return {among_cells(x, side * pair.shrink, (pair.flow.width + side - 1) / side),
            among_cells(y, side * pair.shrink, (pair.flow.height + side - 1) / side)};
  }

  KINET_PACKET Shift motion_of(const FramePair& pair, int k) const {
    return motion_of_cell(pair, lesser((k % 2 == 0 ? across.low : across.high) * side + side / 2, pair.flow.width - 1),
                          lesser((k < 2 ? down.low : down.high) * side + side / 2, pair.flow.height - 1));
  }
  KINET_PACKET Real share_of(int k) const {
    return (k % 2 == 0 ? 1 - across.fraction : across.fraction) * (k < 2 ? 1 - down.fraction : down.fraction);
  }

  /// `weight` is the first frame's, and both frames are sampled `offset` away.
  KINET_PACKET Colour blend(const FramePair& pair, Int x, Int y, const Shift& offset, Real weight) const {
    const Shift motions[4]{motion_of(pair, 0), motion_of(pair, 1), motion_of(pair, 2), motion_of(pair, 3)};
    Shift mean{};
    for (int k = 0; k < 4; ++k) mean = mean + motions[k] * share_of(k);
    Real spread{};
    for (int k = 0; k < 4; ++k)
      spread += share_of(k) * (absolute(motions[k].x - mean.x) + absolute(motions[k].y - mean.y));
    const Mask uniform = spread < uniform_spread;

    Colour colour{};
    Real total{};
    for (int k = 0, count = all(uniform) ? 1 : 4; k < count; ++k) {
      const Shift own = count == 1 ? mean : motion_of(pair, k);  // A GPU would keep `motions[k]` in memory.
      const Shift by{uniform ? mean.x : own.x, uniform ? mean.y : own.y};
      const Colour before = colour_near(pair.first, x, y, offset + by * -pair.time, splat(sharpness));
      const Colour after = colour_near(pair.last, x, y, offset + by * (1 - pair.time), splat(sharpness));
      const Real share = (share_of(k) + 1e-6F) / (faint + absolute(before.luma() - after.luma()));
      total += share;
      colour = colour.towards(after.towards(before, weight), share / total);
    }
    return colour;
  }
};

struct ComposeFrame : kernels::ComposeFrame {
  /// The longest offset of a path, as a share of the motion at either of its ends. The map of corrections is coarse,
  /// and would otherwise move what stands still beside something that moves.
  static constexpr float longest_offset = 0.5F;

  struct Path {
    Shift offset;
    Real sharpness;
  };

  KINET_PACKET void make(int n, Int x, Int y) const {
    const Path path = corrections.values ? path_at(x, y) : Path{};
    // The network's results are read where the same content lies on the straight path.
    const Shift source = in_cells(x, y, path.offset, 1);
    const Int column = between(source.x, out.width).low;
    const Int row = between(source.y, out.height).low;
    const PixelFlow straight = flow_at(pair, column, row);
    const PixelFlow flow{straight.to_first + path.offset, straight.to_last + path.offset};
    const Real weight = mask ? enlarged<1>(mask, pair.shrink, column, row).of[0] : splat(1 - pair.time);
    const Colour residual = shown.predicted ? residual_at(column, row, straight, weight) : Colour{};

    Colour colour = pair.shrink > 1
                        ? OverlappedBlocks::around(pair, x, y).blend(pair, x, y, path.offset, weight)
                        : colour_near(pair.last, x, y, flow.to_last, path.sharpness)
                              .towards(colour_near(pair.first, x, y, flow.to_first, path.sharpness), weight);
    const Real share = ramp(colour.a, 0.9F, 1.0F) / gain;  // Elsewhere, the network saw the ground too.
    colour = {colour.r + share * residual.r, colour.g + share * residual.g, colour.b + share * residual.b, colour.a};
    colour = within_range(colour, x, y, flow);
    if (still.pixels) colour = held(colour, x, y, flow);

    if (out.channels == 3) return put(out, n, x, y, colour.r, colour.g, colour.b);
    const Real unpremultiply = 1 / colour.a;
    put(out, n, x, y, colour.r * unpremultiply, colour.g * unpremultiply, colour.b * unpremultiply, colour.a);
  }

  KINET_PACKET Real squared_speed(Int x, Int y, const Shift& by) const {
    const Shift cell = in_cells(x, y, by, pair.shrink);
    return motion_of_cell(pair, between(cell.x, pair.flow.width).low, between(cell.y, pair.flow.height).low)
        .squared_length();
  }

  KINET_PACKET Path path_at(Int x, Int y) const {
    const Quad values = enlarged<3>(corrections.values, corrections.cell, x, y);
    const Shift offset{values.of[0], values.of[1]};
    const Real limit =
        lesser(squared_speed(x, y, Shift{}), squared_speed(x, y, offset)) * (longest_offset * longest_offset);
    const Real length = offset.squared_length();
    return {offset * (length > limit ? square_root(limit / length) : splat(1)), values.of[2]};
  }

  /// What the network added to its own bilinear blend, in which the first frame has this `weight`.
  KINET_PACKET Colour residual_at(Int x, Int y, const PixelFlow& flow, Real weight) const {
    const Colour blend =
        colour_near(shown.last, x, y, flow.to_last).towards(colour_near(shown.first, x, y, flow.to_first), weight);
    const Colour own = colour_at(shown.predicted, x, y);
    return {own.r - ramp(blend.r, 0.0F, 1.0F), own.g - ramp(blend.g, 0.0F, 1.0F), own.b - ramp(blend.b, 0.0F, 1.0F),
            Real{}};
  }

  /// `one` and `other` are the levels of the two sources, and are not premultiplied.
  KINET_PACKET static Real limited(Real level, Real alpha, Real one, Real other) {
    const Real most = alpha * greater(1.0F, greater(one, other));
    const Real least = alpha * lesser(0.0F, lesser(one, other));
    return (level > most ? most : level < least ? least : level) / greater(alpha, 1.0F);
  }

  /// Video has levels beyond black and white. A new pixel goes no further beyond them than its two sources do.
  KINET_PACKET Colour within_range(const Colour& colour, Int x, Int y, const PixelFlow& flow) const {
    const Mask within = lesser(lesser(colour.r, colour.g), colour.b) >= 0 &&
                        greater(greater(colour.r, colour.g), colour.b) <= colour.a && colour.a > 0 && colour.a <= 1;
    if (all(within)) return colour;
    const Colour one = colour_near(pair.first, x, y, flow.to_first);
    const Colour other = colour_near(pair.last, x, y, flow.to_last);
    const Colour nearer{limited(colour.r, colour.a, one.r / one.a, other.r / other.a),
                        limited(colour.g, colour.a, one.g / one.a, other.g / other.a),
                        limited(colour.b, colour.a, one.b / one.a, other.b / other.a), lesser(colour.a, 1.0F)};
    return nearer.unless(colour.a < Colour::clear, other.unless(one.a < other.a, one)).unless(within, colour);
  }

  /// `moved` is the pixel's colour by its motion.
  KINET_PACKET Colour held(const Colour& moved, Int x, Int y, const PixelFlow& flow) const {
    const Colour before = colour_at(pair.first, x, y);
    const Colour after = colour_at(pair.last, x, y);
    const Colour faded = before.towards(after, splat(pair.time));
    const Evidence here = Evidence::at(still, x, y, Shift{});
    const Real hold = here.hold(still, x, y, flow, gain * moved.distance(faded));
    // Once a cross-fade is rounded to 8 bits, all pixels that change by a level do so halfway, and slow motion pulses.
    // So such a pixel may lean towards `moved` by under half a level, and a flow that explains the change
    // decides when it comes.
    const Real leeway =
        lesser(before.distance(after), 1 / gain) * (1 - ramp(here.unexplained, 0.7F, 1.0F)) * (0.45F / 255);
    const Real apart =
        greater(greater(absolute(moved.r - faded.r), absolute(moved.g - faded.g)), absolute(moved.b - faded.b));
    return moved.towards(faded, lesser(hold, 1 - leeway / greater(apart, leeway + 1e-9F)));
  }
};
