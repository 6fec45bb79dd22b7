// A new pixel is drawn towards the cross-fade of its two frames on two kinds of evidence. Either nothing changes at the
// pixel or where its motion leads, or it lies in an overlay, such as a caption or a score panel. Two frames cannot tell
// an overlay from a coincidence. Its sign is an edge that stays put through three or four frames, while the picture
// beside that edge changes in each of them, and the flow does not explain that. Amounts are in 8-bit levels, as the
// network sees them. This file follows frame_pair-inl.h.

/// A value in each of four frames. A missing frame repeats the other inner one, which adds no new value and no new
/// step.
struct Series {
  Real of[4];

  KINET_PACKET Real lowest() const { return lesser(lesser(of[0], of[1]), lesser(of[2], of[3])); }
  KINET_PACKET Real highest() const { return greater(greater(of[0], of[1]), greater(of[2], of[3])); }
  KINET_PACKET Real range() const { return highest() - lowest(); }
  KINET_PACKET Real step(int i) const { return absolute(of[i + 1] - of[i]); }
  KINET_PACKET Real restless() const { return ramp(lesser(lesser(step(0), step(1)), step(2)), 1.0F, 3.0F); }
};

struct CompareFrames : kernels::CompareFrames {
  KINET_PACKET void make(int n, Int x, Int y) const {
    const Colour first = colour_at(frames[1], x, y);
    const Colour last = colour_at(frames[2], x, y);
    const Series here = series_at(x, y, gain * first.luma(), gain * last.luma());
    const Real step = gain * first.distance(last);
    const Real outer_step = greater(frames[0] ? here.step(0) : Real{}, frames[3] ? here.step(2) : Real{});
    const Real edges = frames[0] || frames[3] ? overlay_edge(x, y, 1, 0) + overlay_edge(x, y, 0, 1) : Real{};
    put(out, n, x, y, step / 2 + 2 * greater(step - outer_step, 0.0F), edges, here.restless(),
        greater(here.range(), step));
  }

  KINET_PACKET Real luma(int frame, Int x, Int y) const { return gain * colour_at(frames[frame], x, y).luma(); }
  KINET_PACKET Series series_at(Int x, Int y, Real first, Real last) const {
    return {{frames[0] ? luma(0, x, y) : last, first, last, frames[3] ? luma(3, x, y) : first}};
  }

  /// A soft edge that moves slowly lasts too, but then both of its sides change.
  KINET_PACKET Real overlay_edge(Int x, Int y, int right, int down) const {
    constexpr float faint = 10;
    const Real near = luma(1, x - right, y - down);
    const Real far = luma(1, x + right, y + down);
    if (all(absolute(near - far) <= faint)) return Real{};
    const Series a = series_at(x - right, y - down, near, luma(2, x - right, y - down));
    const Series b = series_at(x + right, y + down, far, luma(2, x + right, y + down));
    const Series contrast{{a.of[0] - b.of[0], a.of[1] - b.of[1], a.of[2] - b.of[2], a.of[3] - b.of[3]}};
    const Real lasting = greater(contrast.lowest(), -contrast.highest());
    return ramp(lasting - lesser(a.range(), b.range()), faint, 2 * faint) * greater(a.restless(), b.restless());
  }
};

struct CheckFlow : kernels::CheckFlow {
  /// Four of a square's pixels stand for it, each in a row and a column of its own.
  KINET_PACKET void make(int n, Int column, Int row) const {
    Real moved{};
    Real unmoved{};
    for (int k = 0; k < 4; ++k) {
      const Int x = lesser(column * side + k * side / 4, pair.first.width - 1);
      const Int y = lesser(row * side + (2 * (k + 1) % 5 - 1) * side / 4, pair.first.height - 1);
      const PixelFlow flow = flow_at(pair, x, y);
      const Colour from = colour_near(pair.first, x, y, flow.to_first);
      const Colour to = colour_near(pair.last, x, y, flow.to_last);
      const Colour before = colour_at(pair.first, x, y);
      const Colour after = colour_at(pair.last, x, y);
      const Real half = splat(0.5F);
      moved += from.distance(to);
      unmoved += greater(before.distance(after), from.towards(to, half).distance(before.towards(after, half)) / 2);
    }
    put(out, n, column, row, moved / 4, unmoved / 4);
  }
};

/// The evidence at one place of a new frame.
struct Evidence {
  Real range;
  Real in_pair;  ///< How much the picture changes here between the two frames,
  Real in_all;   ///< and over all of them.
  Real overlay;
  Real unexplained;

  static constexpr float noise = 1.5F;

  KINET_PACKET static Evidence at(const Stillness& still, Int x, Int y, const Shift& by) {
    constexpr float per_cell = 1.0F / Stillness::cell;
    const Shift place = in_cells(x, y, by, still.shrink);
    const Quad around = bilinear<3>(still.regions, 0, between(place.x * per_cell - 0.5F, still.regions.width),
                                    between(place.y * per_cell - 0.5F, still.regions.height));
    const Quad own =
        fetch<4>(still.pixels, 0, between(place.x, still.pixels.width).low, between(place.y, still.pixels.height).low);
    const Real range = own.of[CompareFrames::range];
    return {range, greater(lesser(range / 2, own.of[CompareFrames::change]), around.of[0]),
            greater(range / 2, around.of[0]), around.of[1], around.of[2]};
  }

  KINET_PACKET Real quiet(Real slight) const {
    return 1 - lesser(ramp(in_pair, noise, 2 * noise), ramp(in_all, slight, 2 * slight));
  }

  /// The weight of the cross-fade at this pixel, which its `flow` would make `gap` levels different.
  KINET_PACKET Real hold(const Stillness& still, Int x, Int y, const PixelFlow& flow, Real gap) const {
    // A wrong flow changes a pixel by far more than the places on its path are ever seen to change.
    const Real slight = noise + 0.15F * gap * unexplained;
    Real on_path = quiet(slight);
    if (any(on_path > 0)) on_path = lesser(on_path, at(still, x, y, flow.to_first).quiet(slight));
    if (any(on_path > 0)) on_path = lesser(on_path, at(still, x, y, flow.to_last).quiet(slight));
    // What shows through an overlay, or beside it, has changed by about as much before, and goes on moving.
    const Real unlikely = gap * gap / (gap * gap + 0.2F * range * range + 1e-6F);
    // Where the flow follows the overlay itself, it only dulls pixels that never change.
    const Real dulled = 1 - greater(ramp(range, noise, 2 * noise), ramp(gap, 16.0F, 32.0F));
    return greater(on_path, overlay * greater(unexplained * unlikely, dulled));
  }
};
