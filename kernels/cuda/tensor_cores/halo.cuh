#pragma once

#include <kinet/kernels/conv_tiles.h>

#include <kinet/kernels/cuda/divisor.cuh>
#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>

namespace kinet::kernels {

/// A `Halo` for device code. With a stride of 2, a row holds its even columns and then its odd ones.
template <int Taps, int Stride, int TileHeight, int Slices>
struct HaloLayout {
  static constexpr Halo shape{Taps, Stride, TileHeight, Slices};
  static constexpr int taps = Taps, stride = Stride, slices = Slices;
  static constexpr int width = shape.width(), height = shape.height();
  static constexpr int plane = shape.plane(), vec8s = shape.vec8s();
  static constexpr int first_odd = (width + 1) / 2;

  /// Where a slice has a pixel. What one tap reads for the 16 pixels of a tile's row starts there.
  __device__ static constexpr int place(int slice, int row, int column) {
    return slice * plane + row * width + (Stride == 1 ? column : column % 2 * first_odd + column / 2);
  }
  /// In copying, a thread keeps to one slice.
  __device__ static int own_slice() { return static_cast<int>(threadIdx.x % Slices); }
};

/// Eight channels of a 16-bit image.
struct Slice {
  uintptr_t address;
  unsigned pitch_bytes;
};

/// An image of one pixel may have any pitch, but even the addresses that are not read must be aligned.
KINET_HOST_DEVICE unsigned pitch_bytes_of(const Pixels<const float>& image) {
  return static_cast<unsigned>(image.pitch / vec8_size * sizeof(uint4));
}

/// Where in an image a halo lies.
struct HaloPlace {
  int height, width;  ///< Of the image.
  int n, y, x;
  int spacing;  ///< Between the halo's pixels.
  bool flat;    ///< As in `PositionTiles`.
};

/// Copies this thread's share of a halo. In the first 16 columns, or 32 with a stride of 2, its pixels are constant
/// distances apart, which spares most of the arithmetic. It has at most one more among the last columns.
template <class Layout>
class HaloCopier {
 public:
  /// Starts the copies, with zeros outside the image. A vec8 that is cut short by the last channel comes whole, with
  /// whatever lies behind that.
  __device__ void copy(SharedVec8 halo, const Slice& slice, const HaloPlace& at) const {
    const int spacing = Layout::taps == 3 ? 1 : at.spacing;
    const bool flat = Layout::taps == 1 && at.flat;
    const auto down = [&](int rows) { return static_cast<unsigned>(flat ? 0 : rows * spacing); };
    const auto right = [&](int rows, int by) {
      return static_cast<unsigned>(by * spacing + (flat ? rows * tile_width : 0));
    };
    for_pixels(halo, [&](SharedVec8 to, const Pixel& own, int row, int column, bool wanted) {
      const unsigned y = at.y + down(own.row);
      const unsigned x = at.x + right(own.row, own.column);
      const unsigned number = (at.n * at.height + y) * at.width + x + down(row) * at.width + right(row, column);
      copy_or_clear(
          to, slice.address + wide_product(number, slice.pitch_bytes),
          y + down(row) < static_cast<unsigned>(at.height) && x + right(row, column) < static_cast<unsigned>(at.width),
          wanted);
    });
  }

  /// Once the copies have arrived, clears their channels from `count` on.
  __device__ void clear_channels(SharedVec8 halo, int count) const {
    KINET_NO_UNROLL
    for (int c = count; c < vec8_size; ++c) {
      for_pixels(halo, [&](SharedVec8 to, const Pixel& /*own*/, int /*row*/, int /*column*/, bool wanted) {
        if (wanted) clear_element(to, c);
      });
    }
  }

 private:
  static constexpr int at_once = tile_threads / Layout::slices;
  static constexpr int columns = tile_width * Layout::stride;
  static constexpr int pixels = Layout::height * columns;
  static constexpr int last_columns = Layout::width - columns, last_pixels = Layout::height * last_columns;
  static_assert(last_pixels <= at_once);

  struct Pixel {
    int row, column;
    int place = kept(Layout::place(Layout::own_slice(), row, column));
  };

  template <class Visit>
  __device__ void for_pixels(SharedVec8 halo, const Visit& visit) const {
    KINET_UNROLL
    for (int first = 0; first < pixels; first += at_once) {
      visit(halo + first_.place + Layout::place(0, first / columns, first % columns), first_, first / columns,
            first % columns, first + at_once <= pixels || own_ < pixels - first);
    }
    if constexpr (last_pixels > 0) visit(halo + last_.place, last_, 0, 0, own_ < last_pixels);
  }

  int own_ = static_cast<int>(threadIdx.x / Layout::slices);
  Pixel first_{own_ / columns, own_ % tile_width* Layout::stride + own_ % columns / tile_width};
  Pixel last_{own_ / greater(int{last_columns}, 1), columns + own_ % greater(int{last_columns}, 1)};
};

/// Finds the tiles of `PositionTiles` by their numbers.
class TileFinder {
 public:
  TileFinder(const PositionTiles& tiles, int tile_height)
      : flat(tiles.flat),
        tile_height_(tile_height),
        tile_width_(flat ? tile_height * tile_width : tile_width),
        down_(tiles.down),
        across_(tiles.across) {}

  /// The tile's first position.
  __device__ Places::Place operator()(int tile) const {
    const int x = across_.split(tile) * tile_width_;
    const int y = down_.split(tile) * tile_height_;
    return {tile, y, x};
  }

  bool flat;

 private:
  int tile_height_, tile_width_;
  ShortDivisor down_, across_;
};

/// Finds the window and the vec8 that make a slice. Slices that only fill up a step repeat the last one. They meet
/// zeros in the filters, or make sums that are not stored.
class SliceFinder {
 public:
  explicit SliceFinder(const PackedFilters& packed)
      : last(packed.slices() - 1), vec8s_(packed.window_slices), across_(packed.across.windows) {}

  struct Found {
    int window_y, window_x, vec8;
  };
  /// For a slice up to `last`.
  template <int Taps>
  __device__ Found find(int slice) const {
    if (Taps == 3) return {0, 0, slice};
    const int vec8 = vec8s_.split(slice);
    const int window_x = across_.split(slice);
    return {slice, window_x, vec8};
  }

  int last;

 private:
  ShortDivisor vec8s_, across_;
};

/// Calls `body.template operator()<number>()`, for a number below `Count`.
template <int Count, class Body>
void with_constant(int number, const Body& body) {
  if constexpr (Count > 0)
    number == Count - 1 ? body.template operator()<Count - 1>() : with_constant<Count - 1>(number, body);
}

}  // namespace kinet::kernels
