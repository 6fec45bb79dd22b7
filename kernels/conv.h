#pragma once

#include <kinet/kernels/epilogue.h>

#include <vector>

namespace kinet {
class WeightCache;
}

namespace kinet::kernels {

/// The window slides over a convolution's input grid, and its output grid has a pixel for each position. Weights are
/// dense [output channels, height, width, input channels / groups] in both directions: `Conv` goes from the input grid
/// to the output grid, `ConvTransposed` goes back, and each is the other's data gradient.
struct Window {
  int height;
  int width;
  int stride;
  int pad_y;
  int pad_x;
  int stride_x = stride;
  int dilation_y = 1;
  int dilation_x = 1;
  int groups = 1;

  /// Whether its taps are adjacent pixels, and it has one stride for both axes.
  bool is_regular() const { return stride_x == stride && dilation_y == 1 && dilation_x == 1; }
};

/// Where the CPU may keep a weight once it has packed it.
struct Packing {
  WeightCache* cache = nullptr;
  bool lasting = false;  ///< The weight is not being trained, so that packing it costs nothing in the long run.
};

/// The taps along one axis that make a position of the result: `count` of them, numbered from `first` in steps of
/// `step`. They read adjacent pixels, from `pad` before the position on.
struct AxisTaps {
  int count;
  int first;
  int step;
  int pad;

  /// A transposed convolution is an ordinary one for each phase of its result: the pixels `phase`, `phase + stride`,
  /// ...
  KINET_HOST_DEVICE static AxisTaps of_phase(int phase, int taps, int stride, int padding) {
    const int lowest = (phase + padding) % stride;
    const int count = ceil_div(taps - lowest, stride);
    return {count, count > 0 ? lowest + (count - 1) * stride : 0, -stride, count - 1 - (phase + padding) / stride};
  }
};

/// One of the ways in which a GPU can run a convolution or a weight's gradient. kernels/conv_tiles.h lists them.
struct ConvForm {
  enum Kind : uint8_t {
    cudnn,
    tiles,  ///< For `is_vec8_aligned` 16-bit images, and a regular window with one group.
    direct  ///< It is slow, and checks the others.
  };
  Kind kind = cudnn;
  int number = 0;  ///< Of the plan or the tile.
  int parts = 1;   ///< So many blocks share the pixels of a weight's gradient.
};

/// The arguments of a convolution in either direction.
struct ConvOperands {
  static constexpr int most_sources = 4;

  Activations<const float> x;
  const float* weight;
  Window window;
  Epilogue epilogue;
  Activations<float> out;
  Packing packing;
  /// A GPU reads this in place of `weight`. It has the type of x, and for a tile it is in `PackedFilters`' order.
  Activations<const float> filters;
  /// For kinet's own forms of a `Conv` with one group: images whose channels follow those of x.
  Activations<const float> more[most_sources - 1];
  ConvForm form;

  std::vector<int> source_channels() const {
    std::vector<int> channels{x.channels};
    for (const Activations<const float>& image : more) {
      if (image) channels.push_back(image.channels);
    }
    return channels;
  }
};

struct Conv : ConvOperands {};
KINET_DECLARE_RUN(Conv);

struct ConvTransposed : ConvOperands {};
KINET_DECLARE_RUN(ConvTransposed);

/// Accumulates the weight gradient, from one grid's values and the other's gradient. The two have one type. If that has
/// 16 bits, they are `is_vec8_aligned`, and only then may `d_weight` be a slice of channels.
struct ConvWeightGradient {
  Activations<const float> input;
  Activations<const float> output;
  Window window;
  Pixels<float> d_weight;
  float* d_bias = nullptr;  ///< Gets the sum of `output`.
  ConvForm form;
};
KINET_DECLARE_RUN(ConvWeightGradient);

}  // namespace kinet::kernels
