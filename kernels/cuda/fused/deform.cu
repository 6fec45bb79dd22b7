#include <kinet/kernels/deform.h>

#include <kinet/kernels/cuda/tensor_cores/conv_tile.cuh>

namespace kinet::kernels {
namespace {

// Sampling makes a thread wait, so a third stage would gain nothing. Other blocks multiply meanwhile.
using SampledTile = ConvTile<1, 2, 8, 2>;

struct TiledDeform {
  DeformInTiles operands;
  Places place;
  Divisor channel_tiles, vec8s, taps_across, group_vec8s;
};

/// Channels c and on of what tap (i, j) of a pixel sees.
template <DType Type>
__device__ uint4 sample_vec8(const TiledDeform& args, int64_t pixel, int i, int j, int c) {
  const Deformation& deformation = args.operands.deformation;
  const auto group = static_cast<int>(args.group_vec8s.quotient(c / vec8_size));
  Deformation::Sample s = deformation.sample(pixel, args.place(pixel), group, 0, i, j);
  if (args.operands.mask_is_logits) s.gain = logistic(s.gain);
  uint4 corners[4];
  const Pixels<const uint16_t> x{halves_of(deformation.x.data), deformation.x.batch,    deformation.x.height,
                                 deformation.x.width,           deformation.x.channels, deformation.x.pitch};
  KINET_UNROLL
  for (int k = 0; k < 4; ++k) corners[k] = read_vec8(s.inside() ? s.corner(x, k) + c : x.data, s.inside());
  // An offset that is not finite comes from an overflow, which must reach the result to be noticed.
  const float spoiled = 0 * deformation.offset(pixel, 2 * s.entry) + 0 * deformation.offset(pixel, 2 * s.entry + 1);
  Vec8 sum = Vec8::from([&](int /*e*/) { return spoiled; });
  KINET_UNROLL
  for (int k = 0; k < 4; ++k) {
    const Vec8 values = widen_vec8(corners[k], Type);
    const float weight = s.inside() ? s.weight(k) : 0;
    sum = Vec8::from([&](int e) { return sum[e] + weight * values[e]; });
  }
  return round_vec8(sum, Type);
}

template <DType Type>
__global__ void __launch_bounds__(tile_threads, 3) deform_kernel(KINET_IN_PLACE TiledDeform args) {
  if constexpr (has_fused_kernels) {
    using Tile = SampledTile;
    const auto& weight = args.operands.weight_16bit;
    const auto& epilogue = args.operands.epilogue;
    const auto& out = args.operands.out;
    int64_t block = blockIdx.x;
    const int first_channel = Tile::channels * static_cast<int>(args.channel_tiles.split(block));
    const int64_t first = block * Tile::pixels;
    const FilterCopier<Tile> filters(weight, first_channel);
    const auto depth = static_cast<int>(weight.per_image()) * (weight.channels / vec8_size);
    int next = Tile::column();
    Tile::Sums sums = {};
    multiply_steps<Type, Tile>(sums, ceil_div(depth, int{Tile::depth}), out.count() - first, [&](uint4* stage) {
      int64_t index = next;
      const int c = vec8_size * static_cast<int>(args.vec8s.split(index));
      filters.copy(weight, static_cast<int>(index), c, next < depth ? vec8_size : 0, stage);
      const auto j = static_cast<int>(args.taps_across.split(index));
      KINET_UNROLL
      for (int k = 0; k < Tile::pixel_rows; ++k) {
        const int64_t pixel = first + Tile::row(k);
        const bool exists = next < depth && pixel < out.count();
        const uint4 sampled = exists ? sample_vec8<Type>(args, pixel, static_cast<int>(index), j, c) : uint4{};
        note_access(Tile::place(stage, k));
        *Tile::place(stage, k) = sampled;
      }
      next += Tile::depth;
    });
    KINET_NO_UNROLL
    for (int part = 0; part < 2; ++part) {
      const int64_t pixel = first + row_of_part<Tile>(part);
      KINET_UNROLL
      for (int span = 0; span < Tile::spans; ++span) {
        const int c = first_channel + channel_of_span(span);
        if (pixel < out.count() && c < out.channels)
          finish_vec8(vec8_of<Tile>(sums, part, span), fetch(epilogue.residual, pixel, c), epilogue, out, pixel, c);
      }
    }
  }
}

}  // namespace

void run(CudaStream& stream, const DeformInTiles& args) {
  const Deformation& deformation = args.deformation;
  const int across = ceil_div(args.out.channels, SampledTile::channels);
  const TiledDeform tiled{args,
                          Places(args.out),
                          Divisor(across),
                          Divisor(deformation.x.channels / vec8_size),
                          Divisor(deformation.window.width),
                          Divisor(deformation.group_size() / vec8_size)};
  const Grid grid{dim3(ceil_div<int64_t>(args.out.count(), SampledTile::pixels) * across),
                  {tile_threads},
                  SampledTile::shared_bytes};
  const KernelCost cost("deformable_convolution",
                        bytes_of(deformation.x, deformation.offset, deformation.mask, args.weight_16bit, args.out) +
                            args.epilogue.bytes(args.out.channels));
  with_half_type(stream, deformation.x.type,
                 [&]<DType Type>() { launch(stream, cost, deform_kernel<Type>, grid, tiled); });
}

}  // namespace kinet::kernels
