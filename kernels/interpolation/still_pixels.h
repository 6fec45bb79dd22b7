#pragma once

#include <kinet/kernels/interpolation/frame_pair.h>

// A new pixel is drawn towards the cross-fade of its two frames on two kinds of evidence. Either nothing changes at the
// pixel or where its motion leads, or it lies in an overlay, such as a caption or a score panel. Two frames cannot tell
// an overlay from a coincidence. Its sign is an edge that stays put through three or four frames, while the picture
// beside that edge changes in each of them, and the flow does not explain that. Amounts are in 8-bit levels, as the
// network sees them.
namespace kinet::kernels {

/// The evidence at each pixel of four frames in a row. One outer frame or both may be missing.
struct CompareFrames {
  enum Channel : uint8_t {
    change,    ///< Between the inner frames. What the outer ones do not bear out may be a brief event, and counts more.
    edge,      ///< Whether an overlay's edge runs through the pixel, from 0 to 1 for each of the two axes.
    restless,  ///< From 0 to 1: whether the pixel changes in every frame.
    range,     ///< Of the pixel over all the frames.
    channels
  };

  Pixels<const float> frames[4];
  float gain;
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    lanes.share(out.width, [&](int x) { compare_pixel(x, static_cast<int>(index)); });
  }

  KINET_HOST_DEVICE void compare_pixel(int x, int y) const {
    const Series here = series_at(x, y);
    const bool has_outer = frames[0] || frames[3];
    const float step = gain * colour_at(frames[1], x, y).distance(colour_at(frames[2], x, y));
    const float outer_step = greater(frames[0] ? here.step(0) : 0, frames[3] ? here.step(2) : 0);
    float* evidence = out.at(0, y, x);
    evidence[change] = step / 2 + 2 * greater(step - outer_step, 0.0F);
    evidence[edge] = has_outer ? overlay_edge(x, y, 1, 0) + overlay_edge(x, y, 0, 1) : 0;
    evidence[restless] = here.restless();
    evidence[range] = greater(here.range(), step);
  }

  /// A value in each frame. A missing frame repeats the other inner one, which adds no new value and no new step.
  struct Series {
    float of[4];

    KINET_HOST_DEVICE float lowest() const { return lesser(lesser(of[0], of[1]), lesser(of[2], of[3])); }
    KINET_HOST_DEVICE float highest() const { return greater(greater(of[0], of[1]), greater(of[2], of[3])); }
    KINET_HOST_DEVICE float range() const { return highest() - lowest(); }
    KINET_HOST_DEVICE float step(int i) const { return fabsf(of[i + 1] - of[i]); }
    KINET_HOST_DEVICE float restless() const { return ramp(lesser(lesser(step(0), step(1)), step(2)), 1, 3); }
  };

  KINET_HOST_DEVICE Series series_at(int x, int y) const {
    const auto luma = [&](const Pixels<const float>& frame) { return gain * colour_at(frame, x, y).luma(); };
    const float first = luma(frames[1]);
    const float last = luma(frames[2]);
    return {{frames[0] ? luma(frames[0]) : last, first, last, frames[3] ? luma(frames[3]) : first}};
  }

  /// A soft edge that moves slowly lasts too, but then both of its sides change.
  KINET_HOST_DEVICE float overlay_edge(int x, int y, int right, int down) const {
    constexpr float faint = 10;
    const float now =
        colour_at(frames[1], x - right, y - down).luma() - colour_at(frames[1], x + right, y + down).luma();
    if (gain * fabsf(now) <= faint) return 0;
    const Series a = series_at(x - right, y - down);
    const Series b = series_at(x + right, y + down);
    const Series contrast{{a.of[0] - b.of[0], a.of[1] - b.of[1], a.of[2] - b.of[2], a.of[3] - b.of[3]}};
    const float lasting = greater(contrast.lowest(), -contrast.highest());
    return ramp(lasting - lesser(a.range(), b.range()), faint, 2 * faint) * greater(a.restless(), b.restless());
  }
};
KINET_DECLARE_RUN(CompareFrames);

/// For each square of `side` pixels, how much the two frames differ along their flow, and how much without it. Where a
/// regular pattern lands on itself, they agree without it too, so half of what the flow changes counts at least.
struct CheckFlow {
  FramePair pair;
  int side;
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    lanes.share(out.width, [&](int column) { check_square(column, static_cast<int>(index)); });
  }

  /// Four of its pixels stand for it, each in a row and a column of its own.
  KINET_HOST_DEVICE void check_square(int column, int row) const {
    float moved = 0;
    float unmoved = 0;
    for (int k = 0; k < 4; ++k) {
      const int x = lesser(column * side + k * side / 4, pair.first.width - 1);
      const int y = lesser(row * side + (2 * (k + 1) % 5 - 1) * side / 4, pair.first.height - 1);
      const PixelFlow flow = pair.flow_at(x, y);
      const Colour from = colour_near(pair.first, x, y, flow.to_first);
      const Colour to = colour_near(pair.last, x, y, flow.to_last);
      const Colour before = colour_at(pair.first, x, y);
      const Colour after = colour_at(pair.last, x, y);
      moved += from.distance(to);
      unmoved += greater(before.distance(after), from.towards(to, 0.5F).distance(before.towards(after, 0.5F)) / 2);
    }
    out.at(0, row, column)[0] = moved / 4;
    out.at(0, row, column)[1] = unmoved / 4;
  }
};
KINET_DECLARE_RUN(CheckFlow);

/// That evidence, as the pixels of a new frame use it.
struct Stillness {
  Pixels<const float> pixels;  ///< The result of `CompareFrames`, at 1/`shrink` of the frames' size.
  /// For each square of `cell` of those pixels: the mean `change` around it, and from 0 to 1 whether it looks like an
  /// overlay, and whether the flow there fails to explain the frames.
  Pixels<const float> regions;
  int shrink;

  static constexpr int cell = 4;
  static constexpr float noise = 1.5F;

  struct Place {
    float range;
    float in_pair;  ///< How much the picture changes here between the two frames,
    float in_all;   ///< and over all of them.
    float overlay;
    float unexplained;
  };

  KINET_HOST_DEVICE Place place_at(int x, int y, Shift by = {}) const {
    const float across = (static_cast<float>(x) + by.x + 0.5F) * (1 / static_cast<float>(shrink));
    const float down = (static_cast<float>(y) + by.y + 0.5F) * (1 / static_cast<float>(shrink));
    const auto around = corners_of(regions, 0, Between(down * (1.0F / cell) - 0.5F, regions.height),
                                   Between(across * (1.0F / cell) - 0.5F, regions.width));
    const float* own = pixels.at(0, Between(down, pixels.height).low, Between(across, pixels.width).low);
    const float range = own[CompareFrames::range];
    return {range, greater(lesser(range / 2, own[CompareFrames::change]), around.value(0)),
            greater(range / 2, around.value(0)), around.value(1), around.value(2)};
  }

  /// The weight of the cross-fade at a pixel that its `flow` would make `gap` levels different.
  KINET_HOST_DEVICE float hold(int x, int y, const Place& here, const PixelFlow& flow, float gap) const {
    // A wrong flow changes a pixel by far more than the places on its path are ever seen to change.
    const float slight = noise + 0.15F * gap * here.unexplained;
    const auto quiet_at = [&](const Place& place) {
      return 1 - lesser(ramp(place.in_pair, noise, 2 * noise), ramp(place.in_all, slight, 2 * slight));
    };
    float quiet = quiet_at(here);
    if (quiet > 0)
      quiet = lesser(quiet, lesser(quiet_at(place_at(x, y, flow.to_first)), quiet_at(place_at(x, y, flow.to_last))));
    // What shows through an overlay, or beside it, has changed by about as much before, and goes on moving.
    const float unlikely = gap * gap / (gap * gap + 0.2F * here.range * here.range + 1e-6F);
    // Where the flow follows the overlay itself, it only dulls pixels that never change.
    const float dulled = 1 - greater(ramp(here.range, noise, 2 * noise), ramp(gap, 16, 32));
    return greater(quiet, here.overlay * greater(here.unexplained * unlikely, dulled));
  }
};

}  // namespace kinet::kernels
