#pragma once

#include <kinet/data/formats/image.h>

// Whether a frame repeats the one before it.
namespace kinet {

/// The mean differences that count as none, in levels of 8 bits.
struct Likeness {
  double most_in_a_block;  ///< Of 8x8 samples.
  double most_overall;
};

/// A drawing of an animation, which was compressed anew for each frame.
constexpr Likeness held_drawing{8, 1.5};
/// An image that stands still, so that a copy of it would score far above any interpolation.
constexpr Likeness still_image{4, 0.1};

/// For two planes of samples without gaps.
bool is_repeat(const void* first, const void* last, Size samples, int bits, Likeness likeness);
bool is_repeat(const Image& first, const Image& last, Likeness likeness);

}  // namespace kinet
