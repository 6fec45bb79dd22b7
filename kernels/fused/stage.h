#pragma once

#include <kinet/kernels/conv.h>

// RPKNet's SLK stage. Only its depthwise convolutions and group norms look beyond a pixel, so all that lies between two
// of them is one pass. On a GPU, maps have 16 bits and are dense, except that a gate and
// what it mixes in need only be `is_vec8_aligned`. The CPU has it too, and
// keeps a few pixels at a time in its cache.
namespace kinet::kernels {

/// A 1x1 convolution, with its weight in 16 bits, or on the CPU in float32.
struct Pointwise {
  Activations<const float> weight;
  const float* bias;
  Packing packing;
};

/// A depthwise convolution, with its weight as in `Depthwise`, and on a GPU in 16 bits.
struct ChannelTaps {
  Activations<const float> weight;
  const float* bias;
};

struct StagePass {
  /// What becomes of x first.
  enum Start : uint8_t {
    keep,
    spread,  ///< x + taps(x), and nothing follows.
    attend,  ///< x + scale (second(first(maps + taps(maps)) + entering) + norm(x))
    feed     ///< x + scale second(gelu(taps(maps)))
  };

  /// The tensors of one of the stages that run together.
  struct Branch {
    Activations<const float> x;
    /// For a group norm: [N, 1, 1, C / 2], with the mean and the gain of each four channels of x.
    Pixels<const float> moments;
    Activations<const float> maps;
    Activations<const float> entering;
    ChannelTaps taps;
    Pointwise first, second;
    const float* scale;
    Activations<float> next_x;  ///< May be left out.

    /// The pass ends in one of two ways. This is [N, tiles, 1, C / 2], and gets the sum and the sum of squares of each
    /// four channels of each tile of the new x.
    Pixels<float> sums;
    /// Or out = previous + gate (activation(last(norm(x))) - previous), as in a GRU. Each step may be left out.
    /// After `last`, the activation can only be GELU, and there is no gate.
    Pointwise last;
    Nonlinearity activation;
    Activations<const float> gate, previous;
    Activations<float> out;

    /// For training on a GPU. Each may be left out.
    struct {
      Activations<float> operand;  ///< What the pass's first product takes.
      Activations<float> mixed;    ///< In `attend` what the second takes, and in `feed` the input of the GELU.
      Activations<float> change;   ///< What x gains, before the scale.
      Activations<float> normalised, before_gelu;  ///< The input and the result of `last`.
    } kept;
  };

  static constexpr int long_taps = 23;
  /// The CPU's tiles are runs of pixels. Those of a GPU's `sums` are the halves of its blocks' rectangles.
  static constexpr int tile_pixels = 16, tile_height = 4, tile_width = 8;
  static int64_t tiles(int64_t height, int64_t width, bool on_gpu) {
    return on_gpu ? 2 * ceil_div<int64_t>(height, tile_height) * ceil_div<int64_t>(width, tile_width)
                  : ceil_div<int64_t>(height * width, tile_pixels);
  }
  static constexpr int most_branches = 2;
  /// The channels of `sums` and `moments`. The CPU, which must keep float32's digits, has two rows of C: each channel's
  /// means, and then its squared distances from them or its gains.
  static int64_t moment_channels(int64_t channels, bool on_gpu) { return on_gpu ? channels / 2 : 2 * channels; }
  static bool takes(int64_t channels) { return channels == 64 || channels == 96; }

  Start start;
  bool normalises_x;  ///< x must be normalised as it is read.
  float epsilon;
  Branch branches[most_branches];  ///< The last may be left out.
};
KINET_DECLARE_RUN(StagePass);

/// The data gradients of a stage with layer norms, from one depthwise convolution back to the next. Its layers have
/// their weights transposed, and no bias. It stores the gradients that those of the weights are made from.
struct StageBackwardPass {
  /// Each but `spread` ends in the gradient of a norm's result, which it takes back to x.
  enum Start : uint8_t {
    leave,   ///< That is `d_x` itself: the stage's last norm.
    spread,  ///< d_maps = x + horizontal taps(x), and nothing follows.
    feed,    ///< d_maps = 3x3 taps(maps), and the gradient is to_norm(d_maps).
    /// d_maps = (maps + vertical taps(maps) + d_entering) gelu'(before_gelu), and the gradient is to_norm(d_maps) +
    /// d_attended.
    attend
  };

  Start start;
  bool normalises_x;  ///< x stands for its own norm, which the gradient then passes too.
  float epsilon;
  Activations<const float> x, d_x;
  Activations<const float> maps, d_entering, before_gelu, d_attended;
  ChannelTaps taps;
  Pointwise to_norm;
  Activations<float> d_maps;
  Activations<float> next_d_x;

  /// Unless `scale` is null, x was made as an earlier x + scale change, and the pass goes on into that.
  const float* scale;
  Activations<const float> change;
  float* d_scale;  ///< Accumulates. It may be left out.
  Activations<float> d_change;
  /// After `feed`, d_first = first(d_change) and d_second = second(d_first). Otherwise d_first = first(d_change)
  /// gelu'(wide_before_gelu).
  Pointwise first, second;
  Activations<const float> wide_before_gelu;
  Activations<float> d_first, d_second;
};
KINET_DECLARE_FUSED(StageBackwardPass)

/// From the `sums` of a pass to the `moments` of the next. A group has a multiple of four channels.
struct StageMoments {
  Pixels<const float> sums;
  int groups;
  int64_t pixels;
  float epsilon;
  Pixels<float> moments;
};
KINET_DECLARE_RUN(StageMoments);

}  // namespace kinet::kernels
