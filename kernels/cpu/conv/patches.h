#pragma once

#include <kinet/kernels/conv.h>

namespace kinet::kernels {

/// Cuts the positions of a sliding window into rectangular tiles, and copies out the patch of input that a tile reads.
/// A patch is dense and zero-padded, so each row of a window is one run of values and nothing tests for a border.
/// It is small enough to stay in cache. The windows of a regular convolution overlap in it, and others lie side by
/// side.
class Patches {
 public:
  struct Tile {
    int n, y, x, height, width;
  };

  /// `window` slides over `input` to `height` by `width` positions. Its padding may be negative. Tiles are
  /// made lower, down to one row, until there are `wanted` of them. If it is `transposed`, each position reads the
  /// pixels whose windows cover it.
  Patches(const Pixels<const float>& input, const Window& window, int height, int width, int wanted,
          bool transposed = false);

  int64_t count() const { return int64_t{input_.batch} * down_ * across_; }
  Tile tile(int64_t index) const;
  int64_t max_positions() const { return int64_t{tile_height_} * tile_width_; }

  /// In floats: a patch, what so many rows of positions read of it, the distance between its rows, and a row of the
  /// window.
  int64_t size() const { return round_up<int64_t>(size_for(tile_height_), 16); }
  int64_t size_for(int rows) const { return rows_.extent(rows) * row_stride(); }
  int64_t row_stride() const { return int64_t{columns_.extent(tile_width_)} * input_.channels; }
  int window_row() const { return columns_.taps * input_.channels; }
  /// Where the window at a tile's position (y, x) starts in its patch.
  int64_t offset(int y, int x) const {
    return int64_t{y} * rows_.step * row_stride() + int64_t{x} * columns_.step * input_.channels;
  }

  void gather(const Tile& tile, float* patch) const;

 private:
  struct Axis {
    int taps, stride, pad, dilation;
    int step;  ///< Between the windows in a patch.

    int extent(int positions) const { return (positions - 1) * step + taps; }
    /// The input pixel at `index` of a patch whose windows lie side by side from position `first` on. It may be
    /// outside.
    int source(int first, int index, bool transposed) const;
  };

  void gather_overlapping(const Tile& tile, float* patch) const;

  Pixels<const float> input_;
  bool regular_, transposed_;
  Axis rows_, columns_;
  int height_;
  int width_;
  int across_;
  int tile_width_;
  int tile_height_;
  int down_;
};

}  // namespace kinet::kernels
