// A block makes all the output channels of 64 pixels, or 256 of them. It first works out the corners and weights of
// every sample. Each step then blends some slices of the taps into the tile, where a convolution would copy them.
// On a small map, several blocks share out the steps, and a second kernel adds up their results.

#include <kinet/kernels/deform.h>

#include <kinet/kernels/cuda/tensor_cores/conv_tile.cuh>

namespace kinet::kernels {
namespace {

/// The pixels around a sample, and their weights as pairs of equal 16-bit values.
struct SampleCorners {
  uint4 pixels, weights;
};

struct TiledDeform {
  DeformInTiles operands;
  int entries, steps, last_slice;  ///< An entry is a tap of a group.
  int part_steps;
  Epilogue epilogue;  ///< With several parts, this is empty and `out` gets their sums.
  Activations<float> out;
  Places place;
  ShortDivisor column_tiles, vec8s, group_vec8s, taps, taps_across;
};

template <DType Type>
__device__ SampleCorners find_corners(const TiledDeform& args, int64_t pixel, int group) {
  const Deformation& deformation = args.operands.deformation;
  int i = args.taps.split(group);
  const int j = args.taps_across.split(i);
  Deformation::Sample s = deformation.sample(pixel, args.place(pixel), group, 0, i, j);
  if (args.operands.mask_is_logits) s.gain = logistic(s.gain);
  // An offset that is not finite comes from an overflow, which must reach the result to be noticed.
  const float spoiled = 0 * deformation.offset(pixel, 2 * s.entry) + 0 * deformation.offset(pixel, 2 * s.entry + 1);
  const auto number = [&](int y, int x) {
    return s.inside() ? static_cast<unsigned>((s.n * deformation.x.height + y) * deformation.x.width + x) : 0U;
  };
  const auto weight = [&](int k) {
    const float value = spoiled + (s.inside() ? s.weight(k) : 0);
    return round_pair(value, value, Type);
  };
  return {{number(s.y.low, s.x.low), number(s.y.low, s.x.high), number(s.y.high, s.x.low), number(s.y.high, s.x.high)},
          {weight(0), weight(1), weight(2), weight(3)}};
}

// Sampling makes a thread wait, so a third stage would gain nothing. Other blocks multiply meanwhile.
template <DType Type, class Tile>
__global__ void __launch_bounds__(tile_threads, 2) deform_kernel(KINET_IN_PLACE TiledDeform args) {
  if constexpr (has_fused_kernels) {
    using Input = typename Tile::Input;
    constexpr int at_once = tile_threads / Input::slices;
    const Activations<const float>& x = args.operands.deformation.x;
    const Activations<float>& out = args.operands.out;
    auto block = static_cast<int>(blockIdx.x);
    const int column_tile = args.column_tiles.split(block);
    const int first = block * Tile::pixels;
    const auto count = static_cast<int>(out.count());

    auto* const table = reinterpret_cast<SampleCorners*>(dynamic_shared<uint4>() + Tile::stages * Tile::stage_vec8s);
    for (auto i = static_cast<int>(threadIdx.x); i < args.entries * Tile::pixels; i += tile_threads)
      table[i] = find_corners<Type>(args, lesser(first + i % Tile::pixels, count - 1), i / Tile::pixels);
    __syncthreads();

    const int first_step = static_cast<int>(blockIdx.y) * args.part_steps;
    FilterCopier<Tile> filters(reinterpret_cast<const uint4*>(args.operands.filters.data) +
                               (int64_t{column_tile} * args.steps + first_step) * Tile::filter_vec8s);
    const auto own_pixel = static_cast<int>(threadIdx.x / Input::slices);
    const auto fill = [&](SharedVec8 stage, int step) {
      filters.copy_next(stage);
      int tap = lesser((first_step + step) * Input::slices + Input::own_slice(), args.last_slice);
      int group = args.vec8s.split(tap);
      const uint16_t* channels = halves_of(x.data) + group * vec8_size;
      args.group_vec8s.split(group);
      const SampleCorners* corners = table + (group * args.taps.value() + tap) * Tile::pixels + own_pixel;
      uint4 values[Tile::pixels / at_once][4];
      KINET_UNROLL
      for (int k = 0; k < Tile::pixels / at_once; ++k) {
        const uint4 pixels = corners[k * at_once].pixels;
        KINET_UNROLL
        for (int i = 0; i < 4; ++i)
          values[k][i] = read_vec8(channels + uint64_t{word_of(pixels, i)} * static_cast<unsigned>(x.pitch));
      }
      KINET_UNROLL
      for (int k = 0; k < Tile::pixels / at_once; ++k) {
        const uint4 weights = corners[k * at_once].weights;
        uint4 sum{};
        KINET_UNROLL
        for (int i = 0; i < 4; ++i) {
          const uint32_t weight = word_of(weights, i);
          sum = multiply_add<Type>(values[k][i], {weight, weight, weight, weight}, sum);
        }
        store_shared(stage + (Input::own_slice() * Input::plane + own_pixel) + k * at_once, sum);
      }
      return 0;
    };
    typename Tile::Sums sums = {};
    multiply_steps<Type, Tile>(sums, lesser(args.part_steps, args.steps - first_step), fill,
                               [](SharedVec8 /*stage*/, int /*note*/) {});

    const TileSums<Tile> result(sums);
    const int own = static_cast<int>(blockIdx.y) * count + first;
    result.template finish<Type>(args.epilogue, args.out,
                                 column_tile * Tile::groups * 16 + result.own_column() * vec8_size,
                                 [&](int p) { return first + p < count ? own + p : -1; });
  }
}

// The parts' sums follow each other in `sums`.
__global__ void __launch_bounds__(block_size, resident_blocks)
    deform_parts_kernel(Activations<const float> sums, int parts, Epilogue epilogue, Activations<float> out,
                        Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    Vec8 total{};
    for (int part = 0; part < parts; ++part) total = total + load(sums, part * out.count() + pixel, c);
    finish_vec8(total, fetch(epilogue.residual, pixel, c), epilogue, out, pixel, c);
  });
}

template <DType Type>
struct DeformLauncher {
  CudaStream& stream;
  const KernelCost& cost;
  const Grid& grid;
  const TiledDeform& args;

  template <int Number>
  void operator()() const {
    constexpr ConvTile tile = deform_tiles[Number];
    launch(stream, cost, deform_kernel<Type, TileOf<1, 1, 1, tile.groups, tile.depth, 1, tile.stages>>, grid, args);
  }
};

}  // namespace

void run(CudaStream& stream, const DeformInTiles& args) {
  const Deformation& deformation = args.deformation;
  require_32_bit_pixels(deformation.x);
  require_32_bit_pixels(args.out.readable());
  const int number = DeformInTiles::tile_for(args.out.channels);
  const PackedFilters packed = DeformInTiles::packing(deformation.window, deformation.x.channels, args.out.channels);
  const int taps = deformation.window.height * deformation.window.width;
  const int64_t blocks = ceil_div<int64_t>(args.out.count(), int64_t{tile_width} * deform_tiles.at(number).height()) *
                         packed.column_tiles();
  const int wanted_parts = static_cast<int>(std::max<int64_t>(stream.gpu().multiprocessors / blocks, 1));
  const int part_steps = std::max(ceil_div(packed.steps(), wanted_parts), 4);
  const int parts = ceil_div(packed.steps(), part_steps);
  const int pitch = round_up(args.out.channels, vec8_size);
  const Scratch<float> scratch(stream.pool(), parts > 1 ? parts * args.out.count() * pitch : 0);
  const Activations<float> sums{
      {scratch.data(), parts * args.out.batch, args.out.height, args.out.width, args.out.channels, pitch}};
  const TiledDeform tiled{args,
                          deformation.mask.channels,
                          packed.steps(),
                          packed.slices() - 1,
                          part_steps,
                          parts > 1 ? Epilogue() : args.epilogue,
                          parts > 1 ? sums : args.out,
                          Places(args.out),
                          ShortDivisor(packed.column_tiles()),
                          ShortDivisor(packed.window_slices),
                          ShortDivisor(deformation.group_size() / vec8_size),
                          ShortDivisor(taps),
                          ShortDivisor(deformation.window.width)};
  const Grid grid{dim3(blocks, parts), {tile_threads}, DeformInTiles::shared_bytes(args.out.channels, tiled.entries)};
  const KernelCost cost("deformable_convolution",
                        bytes_of(deformation.x, deformation.offset, deformation.mask, tiled.out) +
                            int64_t{2} * deformation.depth() * args.out.channels +
                            tiled.epilogue.bytes(args.out.channels));
  with_half_type(stream, deformation.x.type, [&]<DType Type>() {
    with_constant<deform_tiles.size()>(number, DeformLauncher<Type>{stream, cost, grid, tiled});
  });
  if (parts == 1) return;
  const Vec8Grid vec8s(args.out);
  const Grid small_blocks{dim3(4 * vec8s.grid().blocks.x), {block_size / 4}};  // They reach more multiprocessors.
  launch(stream, {"deformable_parts", bytes_of(sums, args.out) + args.epilogue.bytes(args.out.channels)},
         deform_parts_kernel, small_blocks, sums.readable(), parts, args.epilogue, args.out, vec8s);
}

}  // namespace kinet::kernels
