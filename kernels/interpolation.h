#pragma once

#include <kinet/kernels/maths/views.h>

// The steps that compose a new frame from a network's flow and mask. Frames are single RGB or RGBA images. The maths is
// in kernels/packets/.
namespace kinet::kernels {

struct FramePair {
  Pixels<const float> first;
  Pixels<const float> last;
  Pixels<const float> flow;  ///< To the first frame and to the last, at 1/`shrink` of their size.
  int shrink;
  float time;
};

/// The evidence of stillness at each pixel of four frames in a row. One outer frame or both may be missing.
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
};
KINET_DECLARE_RUN(CompareFrames);

/// For each square of `side` pixels, how much the two frames differ along their flow, and how much without it. Where a
/// regular pattern lands on itself, they agree without it too, so half of what the flow changes counts at least.
struct CheckFlow {
  FramePair pair;
  int side;
  Pixels<float> out;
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
};

/// Where a new frame is sampled if motion follows a cubic, and not a straight line. Each square of `cell` pixels a side
/// has three values: the offset in pixels from a place on the cubic path to the same content on the straight one, and
/// the sharpness of the sampling. inference/interpolation/cubic_motion.h estimates them.
struct PathCorrections {
  Pixels<const float> values;
  int cell;
};

/// What a network was shown and what it made of that, at the frames' full size.
struct NetworkFrames {
  Pixels<const float> first;
  Pixels<const float> last;
  Pixels<const float> predicted;
};

/// The frame between two frames, at their full size and with their own levels.
struct ComposeFrame {
  FramePair pair;
  Pixels<const float> mask;     ///< The first frame's weight, at the flow's size. Without it, the time alone decides.
  NetworkFrames shown;          ///< If they are given, the network's residual is added to the blend.
  float gain;                   ///< By which the levels were spread for the network.
  PathCorrections corrections;  ///< If it has no values, paths are straight.
  Stillness still;              ///< If it has no values, nothing is held still.
  Pixels<float> out;
};
KINET_DECLARE_RUN(ComposeFrame);

}  // namespace kinet::kernels
