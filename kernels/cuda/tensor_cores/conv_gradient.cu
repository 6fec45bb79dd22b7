// A weight gradient as matrix products, one for each tap: a row for each filter, a column for each channel of the
// slices, and a depth that runs over the pixels. Blocks share out the pixels too, and meet by atomics in float32.

#include <kinet/kernels/cuda/conv.h>

#include <kinet/kernels/cuda/tensor_cores/halo.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

/// A `GradientTile` for device code.
template <int Taps, int Stride, int Height, int Groups, int Pairs>
struct GradientTileOf {
  static constexpr int taps = Taps, stride = Stride, height = Height, groups = Groups, pairs = Pairs;
  using Input = HaloLayout<Taps, Stride, Height, 4 * Pairs>;
  using Output = HaloLayout<1, 1, Height, 4 * Groups>;
  using Sums = float[Taps * Taps][Groups][2 * Pairs][4];

  __device__ static int first_slice() { return static_cast<int>(threadIdx.x / warp_size % 2 * 2 * Pairs); }
  __device__ static int first_group() { return static_cast<int>(threadIdx.x / warp_size / 2 * Groups); }

  /// Loads a row of the output grid, as this warp's filters by 16 pixels.
  __device__ void load_filters(uint32_t (&a)[Groups][4], SharedVec8 stage, int row) const {
    load_matrices<true>(a,
                        [&](int group) { return stage + filters + (Input::vec8s + Output::place(2 * group, row, 0)); });
  }

  // Where in a stage this lane's first operands lie.
  int lane = static_cast<int>(threadIdx.x % warp_size);
  int pixels = kept(Input::place(first_slice() + lane / 16, 0, 0) + lane % 16);
  int filters = kept(Output::place(2 * first_group() + lane / 8 % 2, 0, lane / 16 * 8 + lane % 8));
};

struct TiledGradient {
  ConvWeightGradient operands;
  TiledAxis down, across;
  int tile_count, share;  ///< All tiles of pixels, and those of one block.
  TileFinder tiles;
  SliceFinder slices;
};

__device__ Slice slice_of(const Activations<const float>& image, int c) {
  return {reinterpret_cast<uintptr_t>(image.data) + uintptr_t{2} * c, pitch_bytes_of(image)};
}

/// A row of the halo is loaded once for each column of taps, and meets every row of the output grid that it lies under.
template <DType Type, class Tile>
__device__ void multiply_pixels(typename Tile::Sums& sums, const Tile& tile, SharedVec8 stage) {
  const SharedVec8 pixels = stage + tile.pixels;
  uint32_t a[Tile::height][Tile::groups][4];
  KINET_UNROLL
  for (int row = 0; row < (Tile::height - 1) * Tile::stride + Tile::taps; ++row) {
    if (row % Tile::stride == 0 && row / Tile::stride < Tile::height)
      tile.load_filters(a[row / Tile::stride], stage, row / Tile::stride);
    KINET_UNROLL
    for (int j = 0; j < Tile::taps; ++j) {
      uint32_t b[Tile::pairs][4];
      load_matrices<true>(b, [&](int pair) { return pixels + Tile::Input::place(2 * pair, row, j); });
      KINET_UNROLL
      for (int i = 0; i < Tile::taps; ++i) {
        if (row >= i && (row - i) % Tile::stride == 0 && (row - i) / Tile::stride < Tile::height)
          multiply_tiles<Type>(sums[i * Tile::taps + j], a[(row - i) / Tile::stride], b);
      }
    }
  }
}

/// The bias's gradient is the product with a column of ones.
template <DType Type, class Tile>
__device__ void add_up_pixels(float (&sums)[Tile::groups][2][4], const Tile& tile, SharedVec8 stage) {
  const uint32_t one = round_pair(1, 1, Type);
  const uint32_t ones[1][4] = {{one, one, one, one}};
  KINET_NO_UNROLL
  for (int row = 0; row < Tile::height; ++row) {
    uint32_t a[Tile::groups][4];
    tile.load_filters(a, stage, row);
    multiply_tiles<Type>(sums, a, ones);
  }
}

template <DType Type, class Tile>
__global__ void __launch_bounds__(tile_threads, 2) weight_gradient_kernel(KINET_IN_PLACE TiledGradient args) {
  using Input = typename Tile::Input;
  using Output = typename Tile::Output;
  const auto& input = args.operands.input;
  const auto& output = args.operands.output;
  const auto& window = args.operands.window;
  const auto& d_weight = args.operands.d_weight;
  float* const d_bias = args.operands.d_bias;
  const TiledAxis& down = args.down;
  const TiledAxis& across = args.across;
  const auto first_slice = static_cast<int>(blockIdx.x) * Input::slices;
  const auto first_filter = static_cast<int>(blockIdx.y) * Output::slices * vec8_size;
  const auto first_tile = static_cast<int>(blockIdx.z) * args.share;
  const SliceFinder::Found own =
      args.slices.find<Tile::taps>(lesser(first_slice + Input::own_slice(), args.slices.last));
  const Slice inputs = slice_of(input, own.vec8 * vec8_size);
  const Slice outputs = slice_of(
      output, lesser(first_filter + Output::own_slice() * vec8_size, (output.channels - 1) / vec8_size * vec8_size));
  const bool sums_bias = kept(d_bias != nullptr && first_slice + Tile::first_slice() == 0) != 0;
  const int top = kept(own.window_y * down.window_step - down.padding);
  const int left = kept(own.window_x * across.window_step - across.padding);
  const HaloCopier<Input> input_halo;
  const HaloCopier<Output> output_halo;
  const Tile tile;

  typename Tile::Sums sums = {};
  float bias_sums[Tile::groups][2][4] = {};
  run_pipeline<2, Input::vec8s + Output::vec8s>(
      lesser(args.share, args.tile_count - first_tile),
      [&](SharedVec8 stage, int step) {
        const auto [n, y, x] = args.tiles(first_tile + step);
        input_halo.copy(stage, inputs,
                        {input.height, input.width, n, y * down.stride + top, x * across.stride + left, down.tap_step,
                         args.tiles.flat});
        output_halo.copy(stage + Input::vec8s, outputs,
                         {output.height, output.width, n, y, x, 1, Tile::taps == 1 && args.tiles.flat});
        return 0;
      },
      [](SharedVec8 /*stage*/, int /*note*/) {
      },  // What lies behind the last channel spoils only sums that are not stored.
      [&](SharedVec8 stage) {
        multiply_pixels<Type, Tile>(sums, tile, stage);
        if (sums_bias) add_up_pixels<Type, Tile>(bias_sums, tile, stage);
      });

  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  const int filter = first_filter + 16 * Tile::first_group() + lane / 4;
  KINET_UNROLL
  for (int slice = 0; slice < 2 * Tile::pairs; ++slice) {
    const int number = first_slice + Tile::first_slice() + slice;
    const SliceFinder::Found column = args.slices.find<Tile::taps>(number);
    const int c = column.vec8 * vec8_size + lane % 4 * 2;
    KINET_UNROLL
    for (int tap = 0; tap < Tile::taps * Tile::taps; ++tap) {
      const int i = column.window_y * down.window_step + tap / Tile::taps * down.tap_step;
      const int j = column.window_x * across.window_step + tap % Tile::taps * across.tap_step;
      if (number > args.slices.last || i >= window.height || j >= window.width || c >= d_weight.channels) continue;
      KINET_UNROLL
      for (int part = 0; part < 2 * Tile::groups; ++part) {
        const float* pair = sums[tap][part / 2][slice] + part % 2 * 2;
        if (filter + 8 * part < output.channels)
          add_atomically(float2{pair[0], pair[1]}, d_weight.at(filter + 8 * part, i, j) + c, d_weight.channels - c);
      }
    }
  }
  KINET_UNROLL
  for (int part = 0; part < 2 * Tile::groups; ++part) {
    if (sums_bias && lane % 4 == 0 && filter + 8 * part < output.channels)
      atomicAdd(d_bias + filter + 8 * part, bias_sums[part / 2][0][part % 2 * 2]);
  }
}

template <DType Type>
struct GradientLauncher {
  CudaStream& stream;
  const KernelCost& cost;
  const Grid& grid;
  const TiledGradient& args;

  template <int Number>
  void operator()() const {
    constexpr GradientTile tile = gradient_tiles[Number];
    using Tile = GradientTileOf<tile.taps, tile.stride, tile.height, tile.groups, tile.pairs>;
    launch(stream, cost, weight_gradient_kernel<Type, Tile>, grid, args);
  }
};

}  // namespace

void weight_gradient_in_tiles(CudaStream& stream, const ConvWeightGradient& args) {
  require_32_bit_pixels(args.input);
  require_32_bit_pixels(args.output);
  const GradientTile& tile = gradient_tiles.at(args.form.number);
  const PackedFilters slices = slices_of(tile, args.window, args.input.channels).value();
  const PositionTiles positions(args.window, args.output.batch, args.output.height, args.output.width, tile.height);
  const auto count = static_cast<int>(positions.count());
  TiledGradient tiled{args,
                      slices.down,
                      slices.across,
                      count,
                      ceil_div(count, args.form.parts),
                      TileFinder(positions, tile.height),
                      SliceFinder(slices)};
  for (Activations<const float>* image : {&tiled.operands.input, &tiled.operands.output}) {
    if (positions.flat) image->height = 1, image->width = positions.width;
  }
  const Grid grid{dim3(slices.steps(), ceil_div(args.output.channels, tile.filters()), ceil_div(count, tiled.share)),
                  {tile_threads},
                  tile.shared_bytes()};
  const KernelCost cost("weight_gradient", bytes_of(args.input, args.output) + 2 * args.d_weight.bytes());
  with_half_type(stream, args.input.type, [&]<DType Type>() {
    with_constant<gradient_tiles.size()>(args.form.number, GradientLauncher<Type>{stream, cost, grid, tiled});
  });
}

}  // namespace kinet::kernels
