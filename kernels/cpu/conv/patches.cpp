#include <kinet/kernels/cpu/conv/patches.h>

#include <algorithm>

namespace kinet::kernels {
namespace {

constexpr int widest_tile = 48;
constexpr int most_positions = 512;
constexpr int64_t patch_floats = 32768;  // Leaves most of a level-2 cache to the weights.

int rows_that_fit(int width, int channels, int area) {
  const int64_t rows = patch_floats / (int64_t{width} * channels * area);
  return static_cast<int>(std::clamp<int64_t>(rows, 2, most_positions / width));
}

}  // namespace

Patches::Patches(const Pixels<const float>& input, const Window& window, int height, int width, int wanted,
                 bool transposed)
    : input_(input),
      regular_(window.is_regular()),
      transposed_(transposed),
      rows_{window.height, window.stride, window.pad_y, window.dilation_y, regular_ ? window.stride : window.height},
      columns_{window.width, window.stride_x, window.pad_x, window.dilation_x, regular_ ? window.stride : window.width},
      height_(height),
      width_(width),
      across_(ceil_div(width, widest_tile)),
      tile_width_(ceil_div(width, across_)),
      tile_height_(ceil_div(
          height, std::max(ceil_div(height, rows_that_fit(tile_width_, input.channels, rows_.step * columns_.step)),
                           ceil_div(wanted, input.batch * across_)))),
      down_(ceil_div(height, tile_height_)) {}

Patches::Tile Patches::tile(int64_t index) const {
  const int x = static_cast<int>(index % across_) * tile_width_;
  const int y = static_cast<int>(index / across_ % down_) * tile_height_;
  return {static_cast<int>(index / across_ / down_), y, x, std::min(tile_height_, height_ - y),
          std::min(tile_width_, width_ - x)};
}

int Patches::Axis::source(int first, int index, bool transposed) const {
  const int position = first + index / taps;
  const int shift = index % taps * dilation - pad;
  if (!transposed) return position * stride + shift;
  return (position - shift) % stride == 0 ? (position - shift) / stride : -1;
}

void Patches::gather(const Tile& tile, float* patch) const {
  if (regular_) return gather_overlapping(tile, patch);
  for (int row = 0; row < rows_.extent(tile.height); ++row, patch += row_stride()) {
    const int y = rows_.source(tile.y, row, transposed_);
    for (int column = 0; column < columns_.extent(tile.width); ++column) {
      const int x = columns_.source(tile.x, column, transposed_);
      float* to = patch + int64_t{column} * input_.channels;
      if (y >= 0 && y < input_.height && x >= 0 && x < input_.width) {
        std::copy_n(input_.at(tile.n, y, x), input_.channels, to);
      } else {
        std::fill_n(to, input_.channels, 0.0F);
      }
    }
  }
}

void Patches::gather_overlapping(const Tile& tile, float* patch) const {
  const int64_t channels = input_.channels;
  const int columns = columns_.extent(tile.width);
  const int left = tile.x * columns_.stride - columns_.pad;
  const int begin = std::clamp(-left, 0, columns);
  const int end = std::clamp(input_.width - left, begin, columns);
  for (int row = 0; row < rows_.extent(tile.height); ++row, patch += row_stride()) {
    const int y = tile.y * rows_.stride - rows_.pad + row;
    if (y < 0 || y >= input_.height || begin == end) {
      std::fill_n(patch, columns * channels, 0.0F);
      continue;
    }
    std::fill_n(patch, begin * channels, 0.0F);
    const float* from = input_.at(tile.n, y, left + begin);
    if (input_.pitch == channels) {
      std::copy_n(from, (end - begin) * channels, patch + begin * channels);
    } else {
      for (int x = begin; x < end; ++x, from += input_.pitch) std::copy_n(from, channels, patch + x * channels);
    }
    std::fill_n(patch + end * channels, (columns - end) * channels, 0.0F);
  }
}

}  // namespace kinet::kernels
