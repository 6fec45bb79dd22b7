#include <kinet/kernels/cpu/conv/patches.h>

#include <algorithm>

namespace kinet::kernels {
namespace {

constexpr int widest_tile = 48;
constexpr int most_positions = 512;
constexpr int64_t patch_floats = 32768;  // Leaves most of a level-2 cache to the weights.

int rows_that_fit(int width, int channels, int stride) {
  const int64_t rows = patch_floats / (int64_t{width} * channels * stride * stride);
  return static_cast<int>(std::clamp<int64_t>(rows, 2, most_positions / width));
}

}  // namespace

Patches::Patches(const Pixels<const float>& input, const Window& window, int height, int width, int wanted)
    : input_(input),
      window_(window),
      height_(height),
      width_(width),
      across_(ceil_div(width, widest_tile)),
      tile_width_(ceil_div(width, across_)),
      tile_height_(
          ceil_div(height, std::max(ceil_div(height, rows_that_fit(tile_width_, input.channels, window.stride)),
                                    ceil_div(wanted, input.batch * across_)))),
      down_(ceil_div(height, tile_height_)) {}

Patches::Tile Patches::tile(int64_t index) const {
  const int x = static_cast<int>(index % across_) * tile_width_;
  const int y = static_cast<int>(index / across_ % down_) * tile_height_;
  return {static_cast<int>(index / across_ / down_), y, x, std::min(tile_height_, height_ - y),
          std::min(tile_width_, width_ - x)};
}

int64_t Patches::size() const { return round_up<int64_t>(extent(tile_height_, window_.height) * row_stride(), 16); }

void Patches::gather(const Tile& tile, float* patch) const {
  const int64_t channels = input_.channels;
  const int columns = extent(tile.width, window_.width);
  const int left = tile.x * window_.stride - window_.pad_x;
  const int begin = std::clamp(-left, 0, columns);
  const int end = std::clamp(input_.width - left, begin, columns);
  for (int row = 0; row < extent(tile.height, window_.height); ++row, patch += row_stride()) {
    const int y = tile.y * window_.stride - window_.pad_y + row;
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
