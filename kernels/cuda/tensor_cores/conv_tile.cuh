#pragma once

// The product of a `ConvTile`, and its epilogue.

#include <kinet/kernels/cuda/epilogue.cuh>
#include <kinet/kernels/cuda/tensor_cores/halo.cuh>

namespace kinet::kernels {

/// A `ConvTile` for device code.
template <int Taps, int Stride, int Rows, int Groups, int Depth, int Split, int Stages, bool HalfSums = false>
struct TileOf {
  static constexpr ConvTile shape{Taps, Stride, Rows, Groups, Depth, Split, Stages, HalfSums};
  static constexpr int taps = Taps, stride = Stride, rows = Rows, groups = Groups, depth = Depth, split = Split;
  static constexpr int stages = Stages, height = shape.height(), pixels = height * tile_width;
  static constexpr int filter_vec8s = shape.filter_vec8s(), stage_vec8s = shape.stage_vec8s();
  static constexpr int sums_plane = shape.sums_plane();
  static constexpr bool half_sums = HalfSums;
  using Input = HaloLayout<Taps, Stride, height, Depth * Split>;
  using Sums = float[Rows][2 * Groups][4];

  __device__ static int first_row() { return static_cast<int>(threadIdx.x / warp_size / Split * Rows); }
  __device__ static int own_split() { return static_cast<int>(threadIdx.x / warp_size % Split); }
};

/// Copies the packed filters of one step after another. In a stage they follow the halo.
template <class Tile>
class FilterCopier {
 public:
  __device__ explicit FilterCopier(const uint4* filters) : next_(filters + own_) {}

  __device__ void copy_next(SharedVec8 stage) {
    KINET_UNROLL
    for (int i = 0; i < share; i += warp_size) {
      if (3 * share + i < Tile::filter_vec8s || own_ < Tile::filter_vec8s - i)
        copy_once(stage + own_ + (Tile::Input::vec8s + i), next_ + i);
    }
    next_ += Tile::filter_vec8s;
  }

 private:
  static constexpr int share = (Tile::filter_vec8s + tile_threads - 1) / tile_threads * warp_size;  // Of a warp.

  int own_ = kept(static_cast<int>(threadIdx.x / warp_size * share + threadIdx.x % warp_size));
  const uint4* next_;
};

/// Where in a stage this lane's first operands lie.
template <class Tile>
struct OperandPlaces {
  static constexpr int tap_vec8s = Tile::groups * warp_size;

  int lane = static_cast<int>(threadIdx.x % warp_size);
  int slice = Tile::own_split() * Tile::depth;
  int pixels = kept(Tile::Input::place(slice + lane / 16, Tile::first_row() * Tile::stride, 0) + lane % 16);
  int filters = kept(slice / 2 * Tile::taps * Tile::taps * tap_vec8s + lane);
};

/// A row of the halo is loaded once for each column of taps, and serves all of that column's taps.
template <DType Type, class Tile, class Sums>
__device__ void multiply_stage(Sums& sums, SharedVec8 stage, const OperandPlaces<Tile>& places) {
  using Input = typename Tile::Input;
  constexpr int tap_vec8s = OperandPlaces<Tile>::tap_vec8s;
  const SharedVec8 pixels = stage + places.pixels;
  const SharedVec8 filters = stage + places.filters + Input::vec8s;
  KINET_UNROLL
  for (int pair = 0; pair < Tile::depth / 2; ++pair) {
    KINET_UNROLL
    for (int j = 0; j < Tile::taps; ++j) {
      uint32_t halo[(Tile::rows - 1) * Tile::stride + Tile::taps][4];
      load_matrices<false>(halo, [&](int row) { return pixels + Input::place(2 * pair, row, j); });
      KINET_UNROLL
      for (int i = 0; i < Tile::taps; ++i) {
        uint32_t a[Tile::rows][4];
        uint32_t b[Tile::groups][4];
        KINET_UNROLL
        for (int k = 0; k < 4 * Tile::rows; ++k) a[k / 4][k % 4] = halo[k / 4 * Tile::stride + i][k % 4];
        load_matrices<false>(b, [&](int group) {
          return filters + ((pair * Tile::taps + i) * Tile::taps + j) * tap_vec8s + group * warp_size;
        });
        multiply_tiles<Type>(sums, a, b);
      }
    }
  }
}

/// Adds up a tile's product. `fill` and `mend` are those of `run_pipeline`.
template <DType Type, class Tile, class Fill, class Mend>
__device__ void multiply_steps(typename Tile::Sums& sums, int steps, const Fill& fill, const Mend& mend) {
  const OperandPlaces<Tile> places;
  run_pipeline<Tile::stages, Tile::stage_vec8s>(steps, fill, mend, [&](SharedVec8 stage) {
    if constexpr (Tile::half_sums) {
      uint32_t halves[Tile::rows][2 * Tile::groups][2] = {};
      multiply_stage<Type, Tile>(halves, stage, places);
      KINET_UNROLL
      for (int k = 0; k < 4 * Tile::rows * Tile::groups; ++k) {
        const int row = k / (4 * Tile::groups);
        const int tile = k / 2 % (2 * Tile::groups);
        const float2 pair = widen_pair(halves[row][tile][k % 2], DType::float16);
        sums[row][tile][k % 2 * 2] += pair.x;
        sums[row][tile][k % 2 * 2 + 1] += pair.y;
      }
    } else {
      multiply_stage<Type, Tile>(sums, stage, places);
    }
  });
}

/// A tile's sums in shared memory. From there each thread finishes one vec8 of the columns for many pixels, so it loads
/// its biases and slopes once, and the epilogue's code is one short loop.
template <class Tile>
class TileSums {
 public:
  static constexpr int columns = 2 * Tile::groups;
  static constexpr int at_once = tile_threads / columns;

  __device__ static int own_column() { return static_cast<int>(threadIdx.x % columns); }

  /// The packed filters' columns are in an order that gives a lane four adjacent channels of each group.
  __device__ explicit TileSums(const typename Tile::Sums& sums) {
    const auto lane = static_cast<int>(threadIdx.x % warp_size);
    __syncthreads();  // The stages are free.
    KINET_UNROLL
    for (int k = 0; k < 2 * Tile::rows * Tile::groups; ++k) {
      const int part = k / Tile::groups;
      const float* low = sums[part / 2][k % Tile::groups * 2] + part % 2 * 2;
      const float* high = sums[part / 2][k % Tile::groups * 2 + 1] + part % 2 * 2;
      float4* to = place(Tile::own_split() * Tile::pixels + Tile::first_row() * tile_width + 8 * part + lane / 4,
                         k % Tile::groups * 2 + lane / 2 % 2, lane % 2);
      note_access(to);
      *to = {low[0], low[1], high[0], high[1]};
    }
    __syncthreads();
  }

  /// `pixel_of(p)` gives the number in the result of the tile's pixel p, or -1.
  template <DType Type, class PixelOf>
  __device__ void finish(const Epilogue& epilogue, const Activations<float>& out, int c,
                         const PixelOf& pixel_of) const {
    const auto first = static_cast<int>(threadIdx.x / columns);
    if (first >= at_once || c >= out.channels) return;
    const ChannelEpilogue apply(epilogue, out, c, out.channels - c);
    if (!apply.has_whole_vec8s(Type)) {
      KINET_NO_UNROLL
      for (int p = first; p < Tile::pixels; p += at_once) {
        if (const int pixel = pixel_of(p); pixel >= 0) apply(read(p), fetch(epilogue.residual, pixel, c), pixel);
      }
      return;
    }
    constexpr int batch = 2;  // A residual is fetched so many pixels ahead of its use.
    const auto residual_of = [&](int p) {
      const int pixel = p < Tile::pixels ? pixel_of(p) : -1;
      return PendingPixel{pixel, apply.fetch_whole_residual(pixel)};
    };
    PendingPixel pending[batch] = {residual_of(first), residual_of(first + at_once)};
    KINET_NO_UNROLL
    for (int p = first; p < Tile::pixels; p += batch * at_once) {
      KINET_UNROLL
      for (int k = 0; k < batch; ++k) {
        const PendingPixel now = pending[k];
        pending[k] = residual_of(p + (k + batch) * at_once);
        if (now.pixel >= 0) apply.template finish_whole<Type>(read(p + k * at_once), now.residual, now.pixel);
      }
    }
  }

 private:
  struct PendingPixel {
    int pixel;
    uint4 residual;
  };

  __device__ static float4* place(int pixel, int column, int half) {
    return dynamic_shared<float4>() + half * Tile::sums_plane + pixel * columns +
           (columns % 8 == 0 ? column ^ pixel % 2 * 4 : column);
  }

  __device__ static Vec8 read(int pixel) {
    const auto part = [&](int split) {
      const float4 low = *place(split * Tile::pixels + pixel, own_column(), 0);
      const float4 high = *place(split * Tile::pixels + pixel, own_column(), 1);
      return Vec8{{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    };
    Vec8 total = part(0);
    KINET_UNROLL
    for (int split = 1; split < Tile::split; ++split) total = total + part(split);
    return total;
  }
};

}  // namespace kinet::kernels
