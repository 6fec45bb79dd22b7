// A weight gradient as a matrix product: a row for each channel of the output grid, a column for each tap and channel
// of the input one, and a depth that runs over the pixels. Blocks share out the pixels too, and meet by atomics in
// float32.

#include <kinet/kernels/cuda/tensor_cores/half_conv.h>

#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

constexpr int step_pixels = 32;
constexpr int gradient_stages = 3;
constexpr int tile_vec8s = 16;                             // Of the columns. A warp takes four.
constexpr int pixel_threads = tile_threads / step_pixels;  // They copy one pixel's vec8s.

struct TiledGradient {
  ConvWeightGradient operands;
  int64_t share;  ///< The pixels of one block.
  Places place;
  Divisor vec8s, taps_across;
};

/// A vec8 of the columns.
struct ColumnVec8 {
  int i, j, c;

  __device__ ColumnVec8(const TiledGradient& args, int within_tile) {
    int64_t index = blockIdx.x * tile_vec8s + within_tile;
    c = vec8_size * static_cast<int>(args.vec8s.split(index));
    j = static_cast<int>(args.taps_across.split(index));
    i = static_cast<int>(index);
  }
};

/// Copies 32 pixels of both grids: the input one's first, as [pixel][vec8].
template <int Vectors>
__device__ void copy_pixels(const TiledGradient& args, int64_t first, int64_t end, uint4* stage) {
  const auto& [input, output, window, d_weight, d_bias] = args.operands;
  const auto row = static_cast<int>(threadIdx.x / pixel_threads);
  const auto lane = static_cast<int>(threadIdx.x % pixel_threads);
  const int64_t pixel = first + row;
  const auto at = args.place(pixel);
  const auto copy = [&](uint4* to, const Activations<const float>& from, bool exists, int64_t source, int c) {
    copy_async(to, halves_of(from.data) + (exists ? source * from.pitch + c : 0),
               exists ? lesser(from.channels - c, int{vec8_size}) : 0);
  };
  KINET_UNROLL
  for (int k = 0; k < tile_vec8s; k += pixel_threads) {
    const ColumnVec8 column(args, k + lane);
    const int y = at.y * window.stride - window.pad_y + column.i;
    const int x = at.x * window.stride - window.pad_x + column.j;
    copy(stage + swizzled<tile_vec8s>(row, k + lane), input,
         pixel < end && column.i < window.height && y >= 0 && y < input.height && x >= 0 && x < input.width,
         (int64_t{at.n} * input.height + y) * input.width + x, column.c);
  }
  KINET_UNROLL
  for (int k = 0; k < Vectors; k += pixel_threads) {
    const auto c = static_cast<int>(blockIdx.y * Vectors + k + lane) * vec8_size;
    copy(stage + step_pixels * tile_vec8s + swizzled<Vectors>(row, k + lane), output,
         pixel < end && c < output.channels, pixel, c);
  }
}

/// From sm_90 and CUDA 12.1 on, one atomic can add both.
__device__ void add_pair(float* to, float2 values, bool both) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if (both && reinterpret_cast<uintptr_t>(to) % sizeof(float2) == 0) {
    atomicAdd(reinterpret_cast<float2*>(to), values);
    return;
  }
#endif
  atomicAdd(to, values.x);
  if (both) atomicAdd(to + 1, values.y);
}

/// A block has `Rows` times 16 of the output grid's channels.
template <DType Type, int Rows>
__global__ void __launch_bounds__(tile_threads, 2) weight_gradient_kernel(KINET_IN_PLACE TiledGradient args) {
  constexpr int vec8s = 2 * Rows;
  const auto& [input, output, window, d_weight, d_bias] = args.operands;
  const int64_t begin = blockIdx.z * args.share;
  const int64_t end = lesser(begin + args.share, output.count());
  const auto steps = static_cast<int>(ceil_div<int64_t>(end - begin, step_pixels));
  const auto stage = [](int step) {
    return dynamic_shared<uint4>() + step % gradient_stages * step_pixels * (tile_vec8s + vec8s);
  };
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  const auto warp = static_cast<int>(threadIdx.x / warp_size);
  // The bias's gradient is the product with a column of ones.
  const bool sums_bias = d_bias != nullptr && blockIdx.x == 0 && warp == 3;
  const uint32_t one = round_pair(1, 1, Type);
  const uint32_t ones[1][4] = {{one, one, one, one}};
  float sums[Rows][4][4] = {};
  float bias_sums[Rows][2][4] = {};

  for (int step = 1 - gradient_stages; step < steps; ++step) {
    wait_for_copies<gradient_stages - 2>();
    __syncthreads();
    if (const int ahead = step + gradient_stages - 1; ahead < steps)
      copy_pixels<vec8s>(args, begin + int64_t{ahead} * step_pixels, end, stage(ahead));
    commit_copies();
    if (step < 0) continue;
    KINET_UNROLL
    for (int k = 0; k < step_pixels; k += 16) {
      uint32_t a[Rows][4];
      uint32_t b[2][4];
      load_matrices<true>(a, [&](int i) {
        return stage(step) + step_pixels * tile_vec8s +
               swizzled<vec8s>(k + lane / 16 * 8 + lane % 8, 2 * i + lane / 8 % 2);
      });
      load_matrices<true>(
          b, [&](int i) { return stage(step) + swizzled<tile_vec8s>(k + lane % 16, 4 * warp + 2 * i + lane / 16); });
      multiply_tiles<Type>(sums, a, b);
      if (sums_bias) multiply_tiles<Type>(bias_sums, a, ones);
    }
  }

  const auto filter = [&](int part) { return static_cast<int>(blockIdx.y) * 16 * Rows + 8 * part + lane / 4; };
  KINET_UNROLL
  for (int tile = 0; tile < 4; ++tile) {
    const ColumnVec8 column(args, 4 * warp + tile);
    const int c = column.c + lane % 4 * 2;
    KINET_UNROLL
    for (int part = 0; part < 2 * Rows; ++part) {
      if (column.i >= window.height || filter(part) >= output.channels || c >= d_weight.channels) continue;
      const float* pair = sums[part / 2][tile] + part % 2 * 2;
      add_pair(d_weight.at(filter(part), column.i, column.j) + c, {pair[0], pair[1]}, c + 1 < d_weight.channels);
    }
  }
  KINET_UNROLL
  for (int part = 0; part < 2 * Rows; ++part) {
    if (sums_bias && lane % 4 == 0 && filter(part) < output.channels)
      atomicAdd(d_bias + filter(part), bias_sums[part / 2][0][part % 2 * 2]);
  }
}

template <int Rows>
void launch_gradient(CudaStream& stream, const ConvWeightGradient& args) {
  const int vec8s = vec8s_in(args.d_weight.channels);
  const int across = ceil_div(args.window.height * args.window.width * vec8s, tile_vec8s);
  const int down = ceil_div(args.output.channels, 16 * Rows);
  // Enough blocks to fill a large card, but each with enough pixels to pay for its atomics.
  constexpr int wanted_blocks = 264;
  const int64_t share = greater<int64_t>(
      round_up<int64_t>(ceil_div<int64_t>(args.output.count(), greater(wanted_blocks / (across * down), 1)),
                        step_pixels),
      3 * step_pixels);
  const Grid grid{dim3(across, down, ceil_div(args.output.count(), share)),
                  {tile_threads},
                  sizeof(uint4) * gradient_stages * step_pixels * (tile_vec8s + 2 * Rows)};
  const TiledGradient tiled{args, share, Places(args.output), Divisor(vec8s), Divisor(args.window.width)};
  const KernelCost cost("weight_gradient", bytes_of(args.input, args.output) + 2 * args.d_weight.bytes());
  with_half_type(stream, args.input.type,
                 [&]<DType Type>() { launch(stream, cost, weight_gradient_kernel<Type, Rows>, grid, tiled); });
}

}  // namespace

void add_half_weight_gradient(CudaStream& stream, const ConvWeightGradient& args) {
  const int channels = args.output.channels;
  round_up(channels, 96) <= round_up(channels, 64) * 9 / 8 ? launch_gradient<6>(stream, args)
                                                           : launch_gradient<4>(stream, args);
}

}  // namespace kinet::kernels
