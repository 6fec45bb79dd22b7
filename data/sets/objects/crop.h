#pragma once

#include <kinet/data/formats/tracks.h>

#include <array>

// How CenterTrack shows a frame to its network.
namespace kinet {

/// Maps a frame onto an image of `size`, with one scale for both axes. There is no half-pixel term, so corners of
/// boxes and pixels map alike.
struct Crop {
  double x, y;  ///< The place in the frame that goes to the middle.
  double span;  ///< Pixels of the frame across the image.
  Size size;

  /// The frame's longer side fills the width, so the height is padded or cut.
  static Crop fitting(Size frame, Size size) {
    return {frame.width / 2.0, frame.height / 2.0, static_cast<double>(std::max(frame.width, frame.height)), size};
  }
  /// The frame at its own scale, in the next larger multiple of 32.
  static Crop unscaled(Size frame);

  /// The same view at a quarter of the size, which is that of the network's results.
  Crop in_cells() const { return {x, y, span, {size.width / 4, size.height / 4}}; }
  double scale() const { return size.width / span; }
  Box to_image(const Box& box) const;
  Box to_frame(const Box& box) const;
};

/// Where each column and then each row of the image lies in the frame, in 32nds of a pixel, rounded as OpenCV does.
std::vector<int> sample_positions(const Crop& crop);

/// The network takes BGR, less these means and over these deviations. They are CenterNet's.
constexpr std::array<float, 3> colour_means{0.40789654F, 0.44719302F, 0.47026115F};
constexpr std::array<float, 3> colour_deviations{0.28863828F, 0.27408164F, 0.27809835F};

}  // namespace kinet
