#pragma once

// A convolution as a matrix product that is never written out: a row for each pixel of the result, a column for each of
// its channels, and a depth that runs over the taps and the vec8s of the input's channels.

#include <kinet/kernels/conv.h>

#include <kinet/kernels/cuda/epilogue.cuh>
#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>

namespace kinet::kernels {

/// A warp makes `Rows` times 16 pixels by `Spans` times 32 channels. A step takes `Depth` vec8s of the depth, and the
/// copies of `Stages - 1` steps are under way while one is multiplied.
template <int Rows, int Spans, int Depth, int Stages>
struct ConvTile {
  static constexpr int rows = Rows, spans = Spans, depth = Depth, stages = Stages;
  static constexpr int pixels = 4 * 16 * Rows;
  static constexpr int channels = 32 * Spans;
  static constexpr int stage_vec8s = (pixels + channels) * Depth;
  static constexpr size_t shared_bytes = sizeof(uint4) * Stages * stage_vec8s;

  /// In copying, a thread keeps to one column of the tiles, and takes every so many rows.
  static constexpr int rows_at_once = tile_threads / Depth;
  static constexpr int pixel_rows = pixels / rows_at_once;
  __device__ static int column() { return static_cast<int>(threadIdx.x % Depth); }
  __device__ static int row(int i) { return static_cast<int>(threadIdx.x / Depth) + i * rows_at_once; }
  __device__ static uint4* place(uint4* stage, int i) { return stage + swizzled<Depth>(row(i), column()); }

  using Sums = float[Rows][4 * Spans][4];
};

/// Copies a block's part of the weight into shared memory.
template <class Tile>
class FilterCopier {
 public:
  __device__ FilterCopier(const Activations<const float>& weight, int first_channel) {
    KINET_UNROLL
    for (int i = 0; i < rows; ++i) {
      // In this order, the sums that a thread holds of each 32 channels are one vec8.
      const int r = Tile::row(i);
      const int channel = first_channel + r / 32 * 32 + r % 8 / 2 * 8 + r % 32 / 8 * 2 + r % 2;
      filters_[i] = channel < weight.batch ? static_cast<int>(channel * weight.per_image() * weight.pitch) : -1;
    }
  }

  /// Starts on `count` channels of a tap, from channel c on.
  __device__ void copy(const Activations<const float>& weight, int tap, int c, int count, uint4* stage) const {
    const int within = tap * static_cast<int>(weight.pitch) + c;
    KINET_UNROLL
    for (int i = 0; i < rows; ++i) {
      const bool exists = count > 0 && filters_[i] >= 0;
      copy_async(Tile::place(stage, Tile::pixel_rows + i), halves_of(weight.data) + (exists ? filters_[i] + within : 0),
                 exists ? count : 0);
    }
  }

 private:
  static constexpr int rows = Tile::channels / Tile::rows_at_once;

  int filters_[rows];
};

/// Adds up a tile's product. `copy_next(stage)` starts to fill a stage with the next step's operands. The first
/// `pixels` rows exist.
template <DType Type, class Tile, class Copy>
__device__ void multiply_steps(typename Tile::Sums& sums, int steps, int64_t pixels, const Copy& copy_next) {
  const auto stage = [](int index) { return dynamic_shared<uint4>() + index * Tile::stage_vec8s; };
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  const auto first_row = static_cast<int>(threadIdx.x / warp_size * 16 * Tile::rows);
  const bool idle = Tile::rows == 1 && first_row >= pixels;  // Small images leave warps so.
  KINET_NO_UNROLL
  for (int step = 0; step < Tile::stages - 1; ++step) {
    if (step < steps) copy_next(stage(step));
    commit_copies();
  }
  for (int step = 0, now = 0, ahead = Tile::stages - 1; step < steps; ++step) {
    wait_for_copies<Tile::stages - 2>();
    __syncthreads();  // This step has arrived, and the stage of the one before is free.
    if (step + Tile::stages - 1 < steps) copy_next(stage(ahead));
    commit_copies();
    KINET_UNROLL
    for (int k = 0; k < Tile::depth && !idle; k += 2) {
      uint32_t a[Tile::rows][4];
      uint32_t b[2 * Tile::spans][4];
      load_matrices<false>(
          a, [&](int i) { return stage(now) + swizzled<Tile::depth>(first_row + 16 * i + lane % 16, k + lane / 16); });
      load_matrices<false>(b, [&](int i) {
        return stage(now) + swizzled<Tile::depth>(Tile::pixels + 16 * i + lane / 16 * 8 + lane % 8, k + lane / 8 % 2);
      });
      multiply_tiles<Type>(sums, a, b);
    }
    ahead = now;
    now = now + 1 == Tile::stages ? 0 : now + 1;
  }
}

/// A thread's sums are `2 * Tile::rows` parts, each of one pixel. This is that pixel's row in the tile.
template <class Tile>
__device__ int row_of_part(int part) {
  return static_cast<int>(threadIdx.x / warp_size * 16 * Tile::rows + threadIdx.x % warp_size / 4) + 8 * part;
}

/// The first of this thread's channels in a span, within the tile.
__device__ inline int channel_of_span(int span) { return 32 * span + static_cast<int>(threadIdx.x % 4) * vec8_size; }

/// The part need not be a constant, so that the loop around a long epilogue need not be unrolled.
template <class Tile>
__device__ Vec8 vec8_of(const typename Tile::Sums& sums, int part, int span) {
  return Vec8::from([&](int i) {
    float value = 0;
    KINET_UNROLL
    for (int p = 0; p < 2 * Tile::rows; ++p)
      value = p == part ? sums[p / 2][4 * span + i / 2][p % 2 * 2 + i % 2] : value;
    return value;
  });
}

}  // namespace kinet::kernels
