#include <kinet/kernels/cuda/tensor_cores/half_conv.h>

#include <kinet/kernels/cuda/tensor_cores/conv_tile.cuh>

#include <algorithm>
#include <climits>

namespace kinet::kernels {
namespace {

/// One of the images whose channels are the input's.
struct ConvSource {
  const uint16_t* data;
  unsigned pitch;
  int begin = INT_MAX;  ///< Its channels, as the weight numbers them.
  int end;
};

/// A transposed convolution makes its result phase by phase. An ordinary one has a single phase.
struct TiledConv {
  ConvSource sources[ConvOperands::most_sources];
  int height, width;  ///< Of the sources.
  Activations<const float> weight;
  Window window;
  bool transposed;
  Epilogue epilogue;
  Activations<float> out;
  int out_step;       ///< Between the pixels of a phase.
  int64_t positions;  ///< In a phase.
  Places place;
  Divisor channel_tiles, phases_across;
};

/// The part of the result that a block makes.
struct TilePlace {
  int64_t first_position;
  int first_channel;
  int phase_y, phase_x;

  /// The number of a row's pixel in the result, or -1.
  __device__ int64_t pixel(const TiledConv& args, int row) const {
    const auto at = args.place(first_position + row);
    const int y = at.y * args.out_step + phase_y;
    const int x = at.x * args.out_step + phase_x;
    const bool exists = first_position + row < args.positions && y < args.out.height && x < args.out.width;
    return exists ? (int64_t{at.n} * args.out.height + y) * args.out.width + x : -1;
  }
};

/// Copies a block's operands into shared memory, step after step.
template <class Tile>
class StepCopier {
 public:
  __device__ StepCopier(const TiledConv& args, const TilePlace& tile, AxisTaps down, AxisTaps across)
      : filters_(args.weight, tile.first_channel),
        down_(down),
        across_(across),
        vec8s_(vec8s_in(args.weight.channels)),
        vec8_(Tile::column()) {
    const int stride = args.transposed ? 1 : args.window.stride;
    KINET_UNROLL
    for (int i = 0; i < Tile::pixel_rows; ++i) {
      const int64_t position = tile.first_position + Tile::row(i);
      const auto at = args.place(position);
      y_[i] = position < args.positions ? at.y * stride - down.pad : INT_MIN / 2;
      x_[i] = at.x * stride - across.pad;
      pixels_[i] = static_cast<unsigned>((int64_t{at.n} * args.height + y_[i]) * args.width + x_[i]);
    }
    carry();
  }

  __device__ int steps() const { return ceil_div(down_.count * across_.count * vec8s_, Tile::depth); }

  __device__ void copy_next(const TiledConv& args, uint4* stage) {
    const int c = vec8_ * vec8_size;
    int index = 0;
    KINET_UNROLL
    for (int i = 1; i < ConvOperands::most_sources; ++i) index += int{c >= args.sources[i].begin};
    const ConvSource& source = args.sources[index];
    const int count = i_ < down_.count ? lesser(source.end - c, int{vec8_size}) : 0;
    const auto shift = static_cast<unsigned>(i_ * args.width + j_);
    KINET_UNROLL
    for (int i = 0; i < Tile::pixel_rows; ++i) {
      const bool inside = count > 0 && static_cast<unsigned>(y_[i] + i_) < static_cast<unsigned>(args.height) &&
                          static_cast<unsigned>(x_[i] + j_) < static_cast<unsigned>(args.width);
      copy_async(Tile::place(stage, i),
                 source.data + (inside ? uint64_t{pixels_[i] + shift} * source.pitch + (c - source.begin) : 0),
                 inside ? count : 0);
    }
    filters_.copy(args.weight, (down_.first + i_ * down_.step) * args.weight.width + across_.first + j_ * across_.step,
                  c, count, stage);
    vec8_ += Tile::depth;
    carry();
  }

 private:
  __device__ void carry() {
    for (; vec8_ >= vec8s_; vec8_ -= vec8s_) {
      if (++j_ >= across_.count) j_ = 0, ++i_;
    }
  }

  FilterCopier<Tile> filters_;
  AxisTaps down_, across_;
  int vec8s_;
  int vec8_, i_ = 0, j_ = 0;  // This thread's place in the depth: a vec8 of tap (i, j).
  int y_[Tile::pixel_rows], x_[Tile::pixel_rows];
  unsigned pixels_[Tile::pixel_rows];  // Under the first tap. It wraps around if that lies outside the image.
};

template <class Tile>
__device__ void finish_result(const TiledConv& args, const typename Tile::Sums& sums, const TilePlace& tile) {
  KINET_NO_UNROLL
  for (int part = 0; part < 2 * Tile::rows; ++part) {
    const int64_t pixel = tile.pixel(args, row_of_part<Tile>(part));
    KINET_UNROLL
    for (int span = 0; span < Tile::spans; ++span) {
      const int c = tile.first_channel + channel_of_span(span);
      if (pixel < 0 || c >= args.out.channels) continue;
      finish_vec8(vec8_of<Tile>(sums, part, span), fetch(args.epilogue.residual, pixel, c), args.epilogue, args.out,
                  pixel, c);
    }
  }
}

// Turing has no cp.async, so its copies pass through registers. Nor has it the shared memory for a third block.
template <DType Type, class Tile>
__global__ void __launch_bounds__(tile_threads, has_fused_kernels ? 3 : 2) conv_kernel(KINET_IN_PLACE TiledConv args) {
  int64_t block = blockIdx.x;  // Blocks that read the same pixels run together.
  TilePlace tile{};
  tile.first_channel = Tile::channels * static_cast<int>(args.channel_tiles.split(block));
  tile.phase_x = static_cast<int>(args.phases_across.split(block));
  tile.phase_y = static_cast<int>(args.phases_across.split(block));
  tile.first_position = block * Tile::pixels;
  const auto taps = [&](int phase, int count, int padding) {
    return args.transposed ? AxisTaps::of_phase(phase, count, args.window.stride, padding)
                           : AxisTaps{count, 0, 1, padding};
  };
  StepCopier<Tile> copier(args, tile, taps(tile.phase_y, args.window.height, args.window.pad_y),
                          taps(tile.phase_x, args.window.width, args.window.pad_x));
  typename Tile::Sums sums = {};
  multiply_steps<Type, Tile>(sums, copier.steps(), args.positions - tile.first_position,
                             [&](uint4* stage) { copier.copy_next(args, stage); });
  finish_result<Tile>(args, sums, tile);
}

template <class Tile>
int64_t blocks_for(const TiledConv& args) {
  return ceil_div<int64_t>(args.positions, Tile::pixels) * args.out_step * args.out_step *
         ceil_div(args.out.channels, Tile::channels);
}

template <class Tile>
void launch_tiles(CudaStream& stream, const KernelCost& cost, TiledConv args) {
  args.channel_tiles = Divisor(ceil_div(args.out.channels, Tile::channels));
  const Grid grid{{static_cast<unsigned>(blocks_for<Tile>(args))}, {tile_threads}, Tile::shared_bytes};
  with_half_type(stream, args.weight.type,
                 [&]<DType Type>() { launch(stream, cost, conv_kernel<Type, Tile>, grid, args); });
}

// Each stays within the 48 KiB of shared memory that every card gives a block.
using WideTile = ConvTile<2, 3, 4, 3>;
using MiddleTile = ConvTile<2, 2, 4, 4>;
using NarrowTile = ConvTile<2, 1, 4, 4>;
using SmallTile = ConvTile<1, 1, 8, 4>;

}  // namespace

void conv_16bit(CudaStream& stream, const ConvOperands& args, bool transposed) {
  const int out_step = transposed ? args.window.stride : 1;
  const int height = ceil_div(args.out.height, out_step);
  const int width = ceil_div(args.out.width, out_step);
  TiledConv tiled{.height = args.x.height,
                  .width = args.x.width,
                  .weight = args.weight_16bit,
                  .window = args.window,
                  .transposed = transposed,
                  .epilogue = args.epilogue,
                  .out = args.out,
                  .out_step = out_step,
                  .positions = int64_t{args.out.batch} * height * width,
                  .place = Places(height, width),
                  .phases_across = Divisor(out_step)};
  const int channels = args.out.channels;
  KernelCost cost("convolution", bytes_of(args.weight_16bit, args.out) + args.epilogue.bytes(channels));
  for (int i = 0, begin = 0; i < ConvOperands::most_sources; ++i) {
    const Activations<const float>& x = i == 0 ? args.x : args.more[i - 1];
    if (!x) break;
    // Registers are short, so pixels and weights are counted in 32 bits. An image of that many has over 32 GB.
    if (std::max({x.count(), x.pitch, args.weight_16bit.count() * args.weight_16bit.pitch}) > INT_MAX)
      fail(current_call_site(), ": its image or its weight is too large. Split the batch.");
    tiled.sources[i] = {reinterpret_cast<const uint16_t*>(x.data), static_cast<unsigned>(x.pitch), begin,
                        begin + x.channels};
    begin += round_up(x.channels, vec8_size);
    cost.bytes += x.bytes();
  }
  // The wide tile is the more efficient, and so may waste a little more. Large tiles must still fill a large card.
  const bool wide = round_up(channels, WideTile::channels) * 7 <= round_up(channels, MiddleTile::channels) * 8;
  if ((wide ? blocks_for<WideTile>(tiled) : blocks_for<MiddleTile>(tiled)) < 128)
    return launch_tiles<SmallTile>(stream, cost, tiled);
  if (channels <= NarrowTile::channels) return launch_tiles<NarrowTile>(stream, cost, tiled);
  wide ? launch_tiles<WideTile>(stream, cost, tiled) : launch_tiles<MiddleTile>(stream, cost, tiled);
}

}  // namespace kinet::kernels
