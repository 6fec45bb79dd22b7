#pragma once

#include <kinet/data/formats/video/ffmpeg/decoder.h>

namespace kinet::libav {

/// How the frames of a file lie to the pictures that the camera took.
struct Cadence {
  enum Kind : uint8_t {
    progressive,
    pulldown,    ///< The frames are whole, and flags make a player show some for longer.
    telecine,    ///< Film with repeated fields. One frame in each `cycle` is too many.
    interlaced,  ///< Each field is a moment of its own.
  };

  Kind kind = progressive;
  bool top_first = true;
  int cycle = 0;

  bool operator==(const Cadence& other) const = default;
};

/// Judges a second or so of frames of one size. Nothing if they move too little to tell. Fields are taken for moments
/// only if the file is `marked` as interlaced.
std::optional<Cadence> cadence_of(std::span<const TimedFrame> frames, bool marked,
                                  const std::optional<Cadence>& before);

}  // namespace kinet::libav
