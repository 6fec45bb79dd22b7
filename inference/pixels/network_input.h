#pragma once

#include <kinet/models/model.h>

// What a network is shown of a frame, where that is not the frame itself. Frames are [1, H, W, 3], or have alpha.
namespace kinet {

/// The colours of a frame at 1/`factor` of its size, each the mean of its square. One with alpha is laid over a ground.
Tensor shrink_frame(const Tensor& frame, int factor);

/// By how much frames are shrunk for a first look at them.
int downscale_factor(Size size);
inline Tensor downscale(const Tensor& frame) { return shrink_frame(frame, downscale_factor(size_of(frame))); }

constexpr Size thumbnail_size{64, 48};
/// A batch of downscaled frames at `thumbnail_size`.
Tensor thumbnails_of(const Tensor& frames);

/// Spreads the levels of a pair that uses little of its range, as a night scene or a raw sensor's frames do.
struct ContrastStretch {
  float gain = 1;
  float offset = 0;

  Tensor spread(const Tensor& frame) const;
  /// None, if samples of this many bits have so few levels in the range that their steps would pass for edges.
  ContrastStretch for_bits(int bits) const;

  /// The gain that suits these thumbnails, and the level that stays, on their device. It does not wait.
  static Tensor measure(const Tensor& thumbnails);
  static constexpr int buffer_size = 2;
  /// As the other `spread`, by a result of `measure`.
  static Tensor spread(const Tensor& frame, const Tensor& measured);
  /// From the floats of `measure`, once they are on the host.
  static ContrastStretch from(const float* measured) { return {measured[0], (1 - measured[0]) * measured[1]}; }
};

}  // namespace kinet
