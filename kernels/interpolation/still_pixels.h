#pragma once

#include <kinet/kernels/interpolation/frame_pair.h>
#include <kinet/kernels/maths/rows.h>

// Two things are held still: a region in which nothing changes, and an overlay, such as a caption or a score panel.
// Two frames cannot tell an overlay from a coincidence. Its sign is an edge that stays put through three or four
// frames, while the picture beside that edge changes in each of them. Amounts are in 8-bit levels of luma.
namespace kinet::kernels {

/// 0 up to `low`, and 1 from `high` on.
KINET_HOST_DEVICE float ramp(float value, float low, float high) {
  return lesser(greater((value - low) * (1 / (high - low)), 0.0F), 1.0F);
}

/// The evidence at each pixel of four frames in a row. One outer frame or both may be missing.
struct CompareFrames {
  enum Channel : uint8_t {
    change,       ///< Between the two inner frames.
    edge_across,  ///< From 0 to 1: an overlay's edge lies between the pixel's left and right neighbours.
    edge_down,
    range,  ///< Of the pixel over all the frames.
    channels
  };

  Pixels<const float> frames[4];
  float gain;
  Pixels<float> out;
  float k[8];

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    lanes.share(out.width, [&](int x) { compare_pixel(x, static_cast<int>(index)); });
  }

  KINET_HOST_DEVICE void compare_pixel(int x, int y) const {
    const Series here = series_at(x, y);
    float* evidence = out.at(0, y, x);
    evidence[change] = gain * colour_at(frames[1], x, y).distance(colour_at(frames[2], x, y));
    evidence[edge_across] = overlay_edge(series_at(x - 1, y), series_at(x + 1, y));
    evidence[edge_down] = overlay_edge(series_at(x, y - 1), series_at(x, y + 1));
    evidence[range] = greater(here.highest() - here.lowest(), evidence[change]);
  }

  /// A value in each frame. A missing frame repeats the other inner one, which changes neither extreme nor any step.
  struct Series {
    float of[4];

    KINET_HOST_DEVICE float lowest() const { return lesser(lesser(of[0], of[1]), lesser(of[2], of[3])); }
    KINET_HOST_DEVICE float highest() const { return greater(greater(of[0], of[1]), greater(of[2], of[3])); }
    KINET_HOST_DEVICE float least_step() const {
      return lesser(lesser(fabsf(of[0] - of[1]), fabsf(of[1] - of[2])), fabsf(of[2] - of[3]));
    }
  };

  KINET_HOST_DEVICE Series series_at(int x, int y) const {
    const auto luma = [&](int i) { return gain * colour_at(frames[i], x, y).luma(); };
    const float first = luma(1);
    const float last = luma(2);
    return {{frames[0] ? luma(0) : last, first, last, frames[3] ? luma(3) : first}};
  }

  KINET_HOST_DEVICE float overlay_edge(const Series& a, const Series& b) const {
    if (!frames[0] && !frames[3]) return 0;
    const Series contrast{{a.of[0] - b.of[0], a.of[1] - b.of[1], a.of[2] - b.of[2], a.of[3] - b.of[3]}};
    const float lasting = greater(contrast.lowest(), -contrast.highest());
    const float steadier = lesser(a.highest() - a.lowest(), b.highest() - b.lowest());
    return ramp(lasting - k[0] * steadier, k[1], 2 * k[1]) *
           ramp(greater(a.least_step(), b.least_step()), k[2], 3 * k[2]);
  }
};
KINET_DECLARE_RUN(CompareFrames);

/// The results of `CompareFrames`, as a new frame's pixels use them.
struct Stillness {
  Pixels<const float> range;   ///< That channel, at 1/`shrink` of the frames' size.
  Pixels<const float> around;  ///< The other three, as smooth means for each square of `cell` of those pixels.
  int shrink;
  float k[8];

  static constexpr int cell = 4;

  struct Region {
    float change;
    float overlay;  ///< From 0 to 1.
  };

  KINET_HOST_DEVICE Region region_at(int x, int y, Shift by = {}) const {
    const auto among = [&](int i, float offset, int length) {
      return Between((static_cast<float>(i) + offset + 0.5F) / static_cast<float>(cell * shrink) - 0.5F, length);
    };
    const auto means = corners_of(around, 0, among(y, by.y, around.height), among(x, by.x, around.width));
    // Letters have edges both ways. A line that moves along itself stays put too, but has only one.
    const float edges = lesser(means.value(CompareFrames::edge_across), means.value(CompareFrames::edge_down));
    return {means.value(CompareFrames::change), ramp(edges, k[3], 3 * k[3])};
  }

  /// How far a pixel of an overlay is drawn back from where the motion put it, `gap` levels away. What shows through
  /// or beside the overlay has changed by about as much in the frames that were seen, and goes on moving.
  KINET_HOST_DEVICE float hold_at(int x, int y, float gap) const {
    const float seen = *range.at(0, y / shrink, x / shrink);
    return gap * gap / (gap * gap + k[4] * seen * seen + 1e-6F);
  }
};

}  // namespace kinet::kernels
