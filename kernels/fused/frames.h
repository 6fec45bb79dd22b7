#pragma once

#include <kinet/kernels/maths/views.h>
#include <kinet/kernels/resize.h>

// The two ends of a network, where it meets RGB frames of float32, and the input of IFRNet's decoders.
namespace kinet::kernels {

/// The images of `first` and then those of `last`, with their edges repeated out to a larger size.
struct PaddedFrames {
  Pixels<const float> first;
  Pixels<const float> last;  ///< May be left out.
  int top, left, height, width;

  KINET_HOST_DEVICE const float* at(int n, int y, int x) const {
    const bool second = n >= first.batch;
    const int64_t pixel =
        (int64_t{second ? n - first.batch : n} * first.height + lesser(greater(y - top, 0), first.height - 1)) *
            first.width +
        lesser(greater(x - left, 0), first.width - 1);
    return second ? last.at(pixel) : first.at(pixel);
  }
};

/// For each pair of images, the mean of all their values.
struct MeanOfPairs {
  PaddedFrames frames;
  float* out;
};
KINET_DECLARE_RUN(MeanOfPairs);

/// Resizes frames to the size of `out`, and gives each value v as v gain + offset - the mean of its pair.
struct ReadFrames {
  PaddedFrames frames;
  ResizeAxis rows, columns;
  bool reversed;  ///< BGR.
  float gain, offset;
  const float* gains;  ///< [3]. These two come in place of the two above, and they and the next may be left out.
  const float* offsets;
  const float* means;
  Pixels<float> exact;  ///< For a GPU: it gets the same as `out`, which the CPU has dense and in float32.
  Activations<float> out;

  KINET_HOST_DEVICE bool resizes() const { return out.height != frames.height || out.width != frames.width; }
  KINET_HOST_DEVICE auto around(int n, int y, int x) const {
    return corners_of(frames, n, rows.source(y, frames.height), columns.source(x, frames.width));
  }
  KINET_HOST_DEVICE float scaled(float value, int c) const {
    return gains != nullptr ? value * gains[c] + offsets[c] : value * gain + offset;
  }
  KINET_HOST_DEVICE float mean_of(int n) const {
    return means != nullptr ? means[n - (n < frames.first.batch ? 0 : frames.first.batch)] : 0;
  }
};
KINET_DECLARE_RUN(ReadFrames);

/// Writes several images into the channels of one, each warped by its flow if it has one.
struct WarpAndConcat {
  static constexpr int count = 4;
  struct Part {
    Activations<const float> x;
    Pixels<const float> flow;
    int first_channel = 0;  ///< In the result.
  };

  Part parts[count];
  Activations<float> out;
  int top = 0;  ///< For the CPU: the row of the warped images at which the result and the other images begin.
};
KINET_DECLARE_RUN(WarpAndConcat);

/// The end of IFRNet: both frames warped and blended, plus their mean and a residual, clamped to 0..1.
struct FrameBlend {
  Pixels<const float> frames;  ///< The first ones ahead of the last, without their mean.
  const float* means;
  Pixels<const float> flow;  ///< To the first frame, and to the last. Its pixels are aligned to 128 bits.
  Pixels<const float> mask;  ///< The first frame's weight.
  Pixels<const float> residual;
};

struct BlendFrames {
  FrameBlend blend;
  Pixels<float> out;
};
KINET_DECLARE_RUN(BlendFrames);

/// The gradients accumulate, and each may be left out.
struct BlendFramesBackward {
  FrameBlend blend;
  Pixels<const float> d_out;
  Activations<float> d_flow, d_mask, d_residual;
};
KINET_DECLARE_FUSED(BlendFramesBackward)

}  // namespace kinet::kernels
