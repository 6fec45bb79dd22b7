#pragma once

#include <kinet/core/base/device.h>
#include <kinet/kernels/conv.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

// How kinet's 16-bit convolutions are cut into tiles for tensor cores.
//
// A block makes rows of 16 pixels. It holds the input under them in shared memory, with the halo that a small window
// needs, so that each input is copied once for all of that window's taps. The window's size is fixed at compile time.
// A layer's own window is covered by one or more of them, with zeros for the taps that are left over. The depth of the
// product then runs over slices: a slice is eight input channels under one of those small windows.
namespace kinet::kernels {

constexpr int tile_width = 16;
constexpr int tile_warps = 4;

/// The input under a tile in shared memory, as a plane of vec8s for each slice.
struct Halo {
  int taps, stride;  ///< Of the small window, along both axes.
  int tile_height;
  int slices;

  constexpr int height() const { return (tile_height - 1) * stride + taps; }
  constexpr int width() const { return (tile_width - 1) * stride + taps; }
  /// Padded so that the eight lanes which copy together meet no bank conflict.
  constexpr int plane() const { return (height() * width() + 7) / 8 * 8 + (slices < 8 ? 8 / slices : 1); }
  constexpr int vec8s() const { return slices * plane(); }
};

/// A tile of a convolution in either direction.
struct ConvTile {
  int taps, stride;
  int rows;    ///< Of one warp.
  int groups;  ///< Of 16 output channels.
  int depth;   ///< The slices that a warp takes in a step.
  int split;   ///< So many warps share their pixels, and take different slices. That suits small maps.
  int stages;  ///< While a step is multiplied, the copies of `stages - 1` others are under way.
  /// A step sums in fp16, which is twice as fast on a GeForce card, and then adds its sums to those in float32.
  bool half_sums = false;

  constexpr int height() const { return rows * tile_warps / split; }
  constexpr int channels() const { return 16 * groups; }
  constexpr Halo halo() const { return {taps, stride, height(), depth * split}; }
  constexpr int filter_vec8s() const { return depth * split * taps * taps * channels(); }
  constexpr int stage_vec8s() const { return halo().vec8s() + filter_vec8s(); }
  /// At the end the sums pass through shared memory too, as two planes of four channels from each vec8.
  constexpr int sums_plane() const { return split * height() * tile_width * 2 * groups + (groups % 2 == 1 ? 4 : 2); }
  constexpr size_t shared_bytes() const { return size_t{16} * std::max(stages * stage_vec8s(), 2 * sums_plane()); }
};

constexpr std::array<ConvTile, 14> conv_tiles{{{3, 1, 4, 4, 2, 1, 2},
                                               {3, 1, 4, 3, 2, 1, 2},
                                               {3, 1, 4, 2, 2, 1, 2},
                                               {3, 1, 6, 1, 2, 1, 2},
                                               {3, 1, 2, 3, 2, 1, 2},
                                               {3, 1, 2, 2, 2, 2, 2},
                                               {3, 1, 4, 3, 2, 1, 2, true},
                                               {3, 2, 2, 4, 2, 1, 2},
                                               {2, 1, 4, 3, 2, 1, 3},
                                               {2, 1, 4, 4, 2, 1, 3},
                                               {1, 1, 2, 6, 4, 1, 3},
                                               {1, 1, 2, 4, 4, 1, 3},
                                               {1, 1, 2, 2, 4, 1, 4},
                                               {1, 1, 1, 2, 8, 1, 4}}};

/// A tile of a weight's gradient. Its four warps lie two by two, and each step takes one tile of pixels.
struct GradientTile {
  int taps, stride, height;
  int groups;  ///< Of 16 filters, for one warp.
  int pairs;   ///< Of slices, for one warp.

  constexpr int filters() const { return 32 * groups; }
  constexpr Halo input() const { return {taps, stride, height, 4 * pairs}; }
  constexpr Halo output() const { return {1, 1, height, 4 * groups}; }
  constexpr int stage_vec8s() const { return input().vec8s() + output().vec8s(); }
  constexpr size_t shared_bytes() const { return size_t{16} * 2 * stage_vec8s(); }
};

constexpr std::array<GradientTile, 6> gradient_tiles{
    {{3, 1, 8, 2, 1}, {3, 1, 8, 1, 1}, {3, 2, 4, 2, 1}, {2, 1, 4, 2, 2}, {1, 1, 4, 2, 4}, {1, 1, 4, 1, 2}}};

/// How small windows cover one axis of a layer's window. Tap t of window w of position p reads the input at
/// `p * advance + origin(phase) + w * window_step + t * tap_step`.
struct TiledAxis {
  int size, stride, padding;  ///< The layer's.
  bool transposed;
  int windows, window_step, tap_step;

  KINET_HOST_DEVICE int advance() const { return transposed ? 1 : stride; }
  /// A transposed convolution is an ordinary one for each phase of its result: the pixels `p * stride + phase`.
  KINET_HOST_DEVICE int origin(int phase) const {
    return transposed ? (phase + padding + stride + stride * size - size) / stride - size : -padding;
  }
  /// The tap of the layer's own window that reads so far from `p * advance`, or -1.
  KINET_HOST_DEVICE int tap_at(int offset, int phase) const {
    const int tap = transposed ? phase + padding - offset * stride : offset + padding;
    return tap >= 0 && tap < size ? tap : -1;
  }
};

/// A layer's weight in the order in which a tile's blocks read it, as vec8s of input channels:
/// [phase][tile of columns][pair of slices][tap][group][half of the group][slice of the pair][8 columns].
struct PackedFilters {
  int taps = 0, groups, step_slices;  ///< The tile's.
  TiledAxis down, across;
  /// Along each axis, the phases that have blocks of their own, and those that lie side by side in the columns.
  int phases_apart, phases_joined;
  int out_channels;
  int source_channels[ConvOperands::most_sources];
  int window_slices;  ///< The vec8s of all sources.

  /// Null if the tile cannot run this layer.
  static std::optional<PackedFilters> of(const ConvTile& tile, const Window& window, bool transposed, int out_channels,
                                         const std::vector<int>& source_channels);

  KINET_HOST_DEVICE int phase_columns() const { return round_up(out_channels, vec8_size); }
  KINET_HOST_DEVICE int column_tiles() const {
    return ceil_div(phases_joined * phases_joined * phase_columns(), 16 * groups);
  }
  KINET_HOST_DEVICE int slices() const { return down.windows * across.windows * window_slices; }
  KINET_HOST_DEVICE int steps() const { return ceil_div(slices(), step_slices); }
  KINET_HOST_DEVICE int64_t vec8s() const {
    return int64_t{phases_apart} * phases_apart * column_tiles() * steps() * step_slices * taps * taps * 16 * groups;
  }

  /// What a vec8 holds: `count` input channels from `input` on, for one output channel and tap. The rest is zeros.
  struct Origin {
    int output, tap, input, count;
  };
  KINET_HOST_DEVICE Origin origin_of(uint32_t index) const {
    const auto take = [&](int count) {
      const auto part = static_cast<int>(index % count);
      index /= count;
      return part;
    };
    // In this order of a group's columns, the sums that a lane gets are four adjacent channels.
    int column = take(2);
    column += 4 * take(4);
    int slice = take(2);
    column += 2 * take(2);
    column += 16 * take(groups);
    const int j = take(taps);
    const int i = take(taps);
    slice += 2 * take(steps() * step_slices / 2);
    column += 16 * groups * take(column_tiles());
    const int apart_x = take(phases_apart);
    const int apart_y = take(phases_apart);
    const int joined = column / phase_columns();
    const int window = slice / window_slices;
    const auto tap_of = [](const TiledAxis& axis, int apart, int beside, int w, int t) {
      return axis.tap_at(axis.origin(apart) + w * axis.window_step + t * axis.tap_step, apart + beside);
    };
    const int y = tap_of(down, apart_y, joined / phases_joined, window / across.windows, i);
    const int x = tap_of(across, apart_x, joined % phases_joined, window % across.windows, j);
    Origin found{column % phase_columns(), y * across.size + x, 0, 0};
    if (y < 0 || x < 0 || slice >= slices() || joined >= phases_joined * phases_joined || found.output >= out_channels)
      return found;
    for (int source = 0, c = slice % window_slices * vec8_size, before = 0; source < ConvOperands::most_sources;
         ++source) {
      if (c >= 0 && c < source_channels[source]) found.input = before + c, found.count = source_channels[source] - c;
      c -= round_up(source_channels[source], vec8_size);
      before += source_channels[source];
    }
    return found;
  }
};

/// A convolution's positions, in tiles. Where the window is a single pixel, all images are one long row, and a tile's
/// rows lie side by side in it.
struct PositionTiles {
  bool flat;
  int batch, height, width;
  int down, across;

  PositionTiles(const Window& window, int images, int rows, int columns, int tile_height);
  int64_t count() const { return int64_t{batch} * down * across; }
};

/// What decides a convolution's forms. For a weight's gradient it describes the forward pass.
struct ConvLayer {
  Window window;
  bool transposed;
  DType type;  ///< Of the operands.
  Shape result;
  std::vector<int> source_channels;
  bool may_sum_in_half = false;
};
/// The likeliest to be fastest come first, and the direct form is the last.
std::vector<ConvForm> conv_forms(const ConvLayer& layer, const GpuInfo& gpu);
std::vector<ConvForm> weight_gradient_forms(const ConvLayer& layer, const GpuInfo& gpu);
std::string name_of(const ConvForm& form, bool weight_gradient);

/// The `PackedFilters` of a forward convolution whose slices are those of a gradient's tile.
std::optional<PackedFilters> slices_of(const GradientTile& tile, const Window& window, int input_channels);

}  // namespace kinet::kernels
