#pragma once

#include <kinet/kernels/interpolation/frame_pair.h>

// A pixel that is the same in both frames stays so. The exception is a pixel that a small, fast object crosses between
// the two frames, so the surroundings decide.
namespace kinet::kernels {

/// Whether this pixel is on the rim of something still that lies over a picture with this `motion`.
KINET_HOST_DEVICE bool is_rim_of_overlay(const FramePair& pair, int x, int y, Shift motion) {
  const Colour before = colour_at(pair.first, x, y);
  const float change = before.distance(colour_at(pair.last, x, y));
  if (change >= Colour::same) return false;
  // A plain part of the moving picture is the same in both frames too, but the motion explains it.
  if (before.distance(colour_near(pair.last, x, y, motion)) < Colour::distinct &&
      before.distance(colour_near(pair.first, x, y, motion * -1)) < Colour::distinct)
    return false;
  for (int side = 0; side < 4; ++side) {
    const int across = x + (side == 0 ? 2 : side == 1 ? -2 : 0);
    const int down = y + (side == 2 ? 2 : side == 3 ? -2 : 0);
    const Colour beside = colour_at(pair.first, across, down);
    const Colour later = colour_at(pair.last, across, down);
    const bool edge = lesser(before.distance(beside), before.distance(later)) > Colour::distinct &&
                      (beside.luma() > before.luma()) == (later.luma() > before.luma());
    if (beside.distance(later) > greater(2 * change, 0.5F) && (edge || change == 0)) return true;
  }
  return false;
}

KINET_HOST_DEVICE bool is_unchanged(const FramePair& pair, int x, int y, Shift by) {
  return colour_near(pair.first, x, y, by).distance(colour_near(pair.last, x, y, by)) < Colour::same;
}

/// Whether a small thing moves here, fast enough to cross a pixel unseen. Not far away the flow is then at rest. On
/// bare ground the flow may be anything, but the picture is unchanged all round.
KINET_HOST_DEVICE bool moves_alone(const FramePair& pair, int x, int y) {
  const float speed = pair.squared_speed(x, y);
  if (speed < 9) return false;
  const float far = 8 + 1.5F * sqrtf(speed);
  bool unchanged = true;
  for (int side = 0; side < 4; ++side) {
    const Shift by = (side < 2 ? Shift{far, 0} : Shift{0, far}) * (side % 2 == 0 ? 1.0F : -1.0F);
    if (pair.squared_speed(x, y, by) < speed / 9) return true;
    unchanged = unchanged && is_unchanged(pair, x, y, by);
  }
  return unchanged;
}

/// Whether this `colour` is also what the moving thing leaves behind it, or is about to hide.
KINET_HOST_DEVICE bool is_backdrop(const FramePair& pair, const PixelFlow& at, const Colour& colour) {
  const auto shows = [&](Shift by, const Pixels<const float>& hidden, const Pixels<const float>& bare) {
    return colour_near(bare, at.x, at.y, by).distance(colour) <
           lesser(colour_near(hidden, at.x, at.y, by).distance(colour) / 2, Colour::distinct);
  };
  return shows(at.to_first, pair.first, pair.last) || shows(at.to_last, pair.last, pair.first);
}

/// Whether what moves here passes beneath this still `colour`, as under a caption, and not in front of it.
KINET_HOST_DEVICE bool is_overlaid(const FramePair& pair, const PixelFlow& at, const Colour& colour) {
  if (is_backdrop(pair, at, colour) && moves_alone(pair, at.x, at.y)) return false;
  const int step = 1 + lesser(pair.first.width, pair.first.height) / 400;
  for (int k = 0; k < 25; ++k) {
    if (is_rim_of_overlay(pair, at.x + (k % 5 - 2) * step, at.y + (k / 5 - 2) * step, at.motion())) return true;
  }
  return false;
}

/// `moved` is the pixel's colour by its motion.
KINET_HOST_DEVICE Colour keep_still_pixel(const FramePair& pair, const PixelFlow& at, const Colour& moved) {
  const Colour before = colour_at(pair.first, at.x, at.y);
  const Colour after = colour_at(pair.last, at.x, at.y);
  const float change = before.distance(after);
  if (!(change < 2 * Colour::same)) return moved;
  const Colour still = before.towards(after, pair.time);
  const float gap = moved.distance(still);
  const auto unchanged = [&](Shift by) { return is_unchanged(pair, at.x, at.y, by); };
  // Either nothing that moves comes here, or it passes beneath.
  if (gap >= Colour::faint / 2 && ((unchanged(at.to_first) && unchanged(at.to_last)) || is_overlaid(pair, at, still)))
    return still;
  const auto fading = [](float value, float end) { return lesser(greater(2 - 2 * value / end, 0.0F), 1.0F); };
  // Once a cross-fade is rounded to 8 bits, all pixels that change by a level do so halfway, and slow motion pulses.
  // So such a pixel may lean towards `moved` by under half a level, and the motion decides when it changes.
  const float leeway = lesser(change, 1.0F) * (0.45F / 255);
  const float apart = greater(greater(fabsf(moved.r - still.r), fabsf(moved.g - still.g)), fabsf(moved.b - still.b));
  const float most = 1 - leeway / greater(apart, leeway + 1e-9F);
  return moved.towards(still, lesser(fading(change, Colour::same) * fading(gap, Colour::faint), most));
}

}  // namespace kinet::kernels
