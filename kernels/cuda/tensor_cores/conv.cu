#include <kinet/kernels/cuda/conv.h>

#include <kinet/kernels/cuda/tensor_cores/conv_tile.cuh>

namespace kinet::kernels {
namespace {

/// One of the images whose channels are the input's. They are numbered as the slices number them.
struct ConvSource {
  uintptr_t origin;  ///< Where channel 0 would lie.
  unsigned pitch_bytes;
  int end;
};

struct TiledConv {
  ConvSource sources[ConvOperands::most_sources];
  int first_vec8s[ConvOperands::most_sources] = {0, INT_MAX, INT_MAX, INT_MAX};
  int height, width;  ///< Of the sources.
  const uint4* filters;
  PackedFilters packed;
  int steps;
  Epilogue epilogue;
  Activations<float> out;
  TileFinder tiles;
  SliceFinder slices;
  ShortDivisor column_tiles, phases_apart, phases_joined, phase_columns;
};

// Blocks that read the same pixels run together.
template <DType Type, class Tile>
__global__ void __launch_bounds__(tile_threads, 2) conv_kernel(KINET_IN_PLACE TiledConv args) {
  const TiledAxis& down = args.packed.down;
  const TiledAxis& across = args.packed.across;
  auto block = static_cast<int>(blockIdx.x);
  const int column_tile = args.column_tiles.split(block);
  const int apart_x = args.phases_apart.split(block);
  const int apart_y = args.phases_apart.split(block);
  const Places::Place first = args.tiles(block);
  const HaloPlace corner{args.height,
                         args.width,
                         first.n,
                         first.y * down.advance() + down.origin(apart_y),
                         first.x * across.advance() + across.origin(apart_x),
                         down.tap_step,
                         args.tiles.flat};
  const HaloCopier<typename Tile::Input> halo;
  FilterCopier<Tile> filters(
      args.filters + int64_t{(apart_y * args.packed.phases_apart + apart_x) * args.column_tiles.value() + column_tile} *
                         args.steps * Tile::filter_vec8s);

  typename Tile::Sums sums = {};
  int slice = lesser(Tile::Input::own_slice(), args.slices.last);
  const auto fill = [&](SharedVec8 stage, int /*step*/) {
    const auto [window_y, window_x, vec8] = args.slices.find<Tile::taps>(slice);
    slice = lesser(slice + Tile::Input::slices, args.slices.last);
    const ConvSource* source = args.sources;
    KINET_UNROLL
    for (int i = 1; i < ConvOperands::most_sources; ++i)
      source = vec8 >= args.first_vec8s[i] ? args.sources + i : source;
    HaloPlace place = corner;
    place.y += window_y * down.window_step;
    place.x += window_x * across.window_step;
    halo.copy(stage, {source->origin + sizeof(uint4) * static_cast<unsigned>(vec8), source->pitch_bytes}, place);
    filters.copy_next(stage);
    return source->end - vec8 * vec8_size;
  };
  multiply_steps<Type, Tile>(sums, args.steps, fill,
                             [&](SharedVec8 stage, int channels) { halo.clear_channels(stage, channels); });

  const TileSums<Tile> result(sums);
  int joined_y = column_tile * Tile::groups * 16 + result.own_column() * vec8_size;
  const int c = args.phase_columns.split(joined_y);
  const int joined_x = args.phases_joined.split(joined_y);
  if (joined_y >= args.packed.phases_joined) return;
  const int step = down.transposed ? down.stride : 1;
  const int top = first.y * step + apart_y + joined_y;
  const int left = first.x * step + apart_x + joined_x;
  const bool flat = Tile::taps == 1 && args.tiles.flat;
  result.template finish<Type>(args.epilogue, args.out, c, [&](int p) {
    const int y = top + (flat ? 0 : p / tile_width * step);
    const int x = left + (flat ? p : p % tile_width * step);
    return y < args.out.height && x < args.out.width ? (first.n * args.out.height + y) * args.out.width + x : -1;
  });
}

template <int Number>
using NumberedTile =
    TileOf<conv_tiles[Number].taps, conv_tiles[Number].stride, conv_tiles[Number].rows, conv_tiles[Number].groups,
           conv_tiles[Number].depth, conv_tiles[Number].split, conv_tiles[Number].stages, conv_tiles[Number].half_sums>;

template <DType Type>
struct ConvLauncher {
  CudaStream& stream;
  const KernelCost& cost;
  const Grid& grid;
  const TiledConv& args;

  template <int Number>
  void operator()() const {
    if constexpr (Type == DType::float16 || !conv_tiles[Number].half_sums)
      launch(stream, cost, conv_kernel<Type, NumberedTile<Number>>, grid, args);
  }
};

}  // namespace

void conv_in_tiles(CudaStream& stream, const ConvOperands& args, bool transposed) {
  const ConvTile& tile = conv_tiles.at(args.form.number);
  const int phases = transposed ? args.window.stride : 1;
  const PositionTiles positions(args.window, args.out.batch, ceil_div(args.out.height, phases),
                                ceil_div(args.out.width, phases), tile.height());
  const PackedFilters packed =
      PackedFilters::of(tile, args.window, transposed, args.out.channels, args.source_channels()).value();
  TiledConv tiled{.height = positions.flat ? 1 : args.x.height,
                  .width = positions.flat ? positions.width : args.x.width,
                  .filters = reinterpret_cast<const uint4*>(args.filters.data),
                  .packed = packed,
                  .steps = packed.steps(),
                  .epilogue = args.epilogue,
                  .out = args.out,
                  .tiles = TileFinder(positions, tile.height()),
                  .slices = SliceFinder(packed),
                  .column_tiles = ShortDivisor(packed.column_tiles()),
                  .phases_apart = ShortDivisor(packed.phases_apart),
                  .phases_joined = ShortDivisor(packed.phases_joined),
                  .phase_columns = ShortDivisor(packed.phase_columns())};
  if (positions.flat) tiled.out.height = 1, tiled.out.width = positions.width;
  require_32_bit_pixels(args.out.readable());
  KernelCost cost("convolution", args.out.bytes() + args.epilogue.bytes(args.out.channels));
  for (int i = 0, begin = 0; i < ConvOperands::most_sources; ++i) {
    const Activations<const float>& x = i == 0 ? args.x : args.more[i - 1];
    if (!x) break;
    require_32_bit_pixels(x);
    tiled.sources[i] = {reinterpret_cast<uintptr_t>(x.data) - uintptr_t{2} * begin, pitch_bytes_of(x),
                        begin + x.channels};
    tiled.first_vec8s[i] = begin / vec8_size;
    begin += round_up(x.channels, vec8_size);
    cost.bytes += x.bytes() + int64_t{2} * x.channels * args.window.height * args.window.width * args.out.channels;
  }
  const int64_t blocks = positions.count() * packed.phases_apart * packed.phases_apart * packed.column_tiles();
  const Grid grid{{static_cast<unsigned>(blocks)}, {tile_threads}, tile.shared_bytes()};
  with_half_type(stream, args.x.type, [&]<DType Type>() {
    with_constant<conv_tiles.size()>(args.form.number, ConvLauncher<Type>{stream, cost, grid, tiled});
  });
}

}  // namespace kinet::kernels
