#pragma once

#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/divisor.cuh>

// Flow is mostly smooth, so the search windows of neighbouring pixels overlap. A block takes 4 x 4 pixels, and meets
// each pixel of the region under their windows once for all of them. Windows that lie apart get regions of their own.
namespace kinet::kernels {

class WindowTile {
 public:
  static constexpr int side = 4, pixels = side * side;
  /// A region has at most so many pixels across. It covers windows, or squares of larger ones, of `part_side`.
  static constexpr int region_side = 16, part_side = 10;

  struct Region {
    int top, left, width, count;
    unsigned members;             ///< A bit for each of the tile's pixels that it serves.
    int first_row, first_column;  ///< Of the part of their windows.
  };

  static unsigned blocks(const Pixels<const float>& map) {
    require_32_bit_pixels(map);
    return static_cast<unsigned>(map.batch * ceil_div(map.height, side) * ceil_div(map.width, side));
  }

  /// All threads of the block make it together.
  __device__ WindowTile(const SearchWindow& window, const Pixels<const float>& map, SearchWindow::Corner* corners)
      : map_(map), window_(window), corners_(corners), window_side_(window.side()) {
    const int across = ceil_div(map.width, int{side});
    const int down = ceil_div(map.height, int{side});
    left_ = static_cast<int>(blockIdx.x) % across * side;
    top_ = static_cast<int>(blockIdx.x) / across % down * side;
    n_ = static_cast<int>(blockIdx.x) / across / down;
    if (const auto p = static_cast<int>(threadIdx.x); p < pixels && pixel(p) >= 0)
      corners[p] = window.corner(pixel(p), top_ + p / side, left_ + p % side);
    __syncthreads();
  }

  /// These two give a pixel's number in the tile's map and in the searched one, or -1.
  __device__ int pixel(int p) const { return pixel_at(map_, top_ + p / side, left_ + p % side); }
  __device__ int pixel(const Region& region, int k) const {
    return k < region.count ? pixel_at(window_, region.top + k / region.width, region.left + k % region.width) : -1;
  }

  /// Of `Count` pixels of the tile, `step` apart from `first` on: calls `visit(which of them, tap)` for each whose
  /// window has pixel k of the region as that tap.
  template <int Count, class Visit>
  __device__ void for_taps(const Region& region, int k, int first, int step, const Visit& visit) const {
    const int y = region.top + k / region.width;
    const int x = region.left + k % region.width;
    KINET_UNROLL
    for (int each = 0; each < Count; ++each) {
      const int p = first + each * step;
      if (k >= region.count || (region.members >> p & 1U) == 0) continue;
      const int i = y - corners_[p].top;
      const int j = x - corners_[p].left;
      if (i >= region.first_row && i < lesser(region.first_row + part_side, window_side_) && j >= region.first_column &&
          j < lesser(region.first_column + part_side, window_side_))
        visit(each, i * window_side_ + j);
    }
  }

  /// Calls `visit(region)` until every tap of every window has been covered once. All threads get the same regions.
  template <class Visit>
  __device__ void for_regions(const Visit& visit) const {
    unsigned all = 0;
    for (int p = 0; p < pixels; ++p) all |= pixel(p) >= 0 ? 1U << p : 0;
    for (unsigned pending = all; pending != 0;) {
      const Cluster near = cluster_of(pending);
      pending &= ~near.members;
      for (int i = 0; i < window_side_; i += part_side) {
        for (int j = 0; j < window_side_; j += part_side) {
          const int height = near.high.top - near.low.top + lesser(window_side_ - i, int{part_side});
          const int width = near.high.left - near.low.left + lesser(window_side_ - j, int{part_side});
          visit(Region{near.low.top + i, near.low.left + j, width, height * width, near.members, i, j});
        }
      }
    }
  }

 private:
  /// Some windows, with the least and the greatest of their corners.
  struct Cluster {
    unsigned members = 0;
    SearchWindow::Corner low{INT_MAX, INT_MAX}, high{INT_MIN, INT_MIN};
  };

  template <class Map>
  __device__ int pixel_at(const Map& map, int y, int x) const {
    return y >= 0 && y < map.height && x >= 0 && x < map.width ? (n_ * map.height + y) * map.width + x : -1;
  }

  // Takes one pending window after another, as long as they fit into one region.
  __device__ Cluster cluster_of(unsigned pending) const {
    Cluster near;
    KINET_NO_UNROLL
    for (int p = 0; p < pixels; ++p) {
      if ((pending >> p & 1U) == 0) continue;
      const auto [top, left] = corners_[p];
      const Cluster grown{near.members | 1U << p,
                          {lesser(near.low.top, top), lesser(near.low.left, left)},
                          {greater(near.high.top, top), greater(near.high.left, left)}};
      if (greater(grown.high.top - grown.low.top, grown.high.left - grown.low.left) <= region_side - part_side)
        near = grown;
    }
    return near;
  }

  const Pixels<const float>& map_;
  const SearchWindow& window_;
  const SearchWindow::Corner* corners_;
  int window_side_;
  int n_, top_, left_;
};

}  // namespace kinet::kernels
