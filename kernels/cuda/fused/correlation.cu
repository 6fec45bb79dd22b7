// The pixels of a `WindowTile` are the rows of a product, and those of a region are its columns.

#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/tensor_cores/vec8_products.cuh>
#include <kinet/kernels/cuda/window_tile.cuh>

namespace kinet::kernels {
namespace {

constexpr int tap_tiles = 8;  // Of a warp. The four cover the largest region.
constexpr int window_room = WindowTile::part_side * WindowTile::part_side;
static_assert(2 * CorrelationLookup::most_radius + 2 <= WindowTile::part_side);

/// Clears the channels of a vec8 from `count` on, since the padding may hold anything.
[[maybe_unused]] __device__ uint4 first_channels(const uint4& words, int count) {
  const auto mask = [&](int i) { return count > 2 * i + 1 ? 0xFFFFFFFFU : count > 2 * i ? 0xFFFFU : 0U; };
  return {words.x & mask(0), words.y & mask(1), words.z & mask(2), words.w & mask(3)};
}

template <DType Type>
__global__ void __launch_bounds__(tile_threads, 3) lookup_kernel(KINET_IN_PLACE CorrelationLookup args) {
  if constexpr (has_fused_kernels) {
    KINET_SHARED(SearchWindow::Corner, corners, WindowTile::pixels);
    KINET_SHARED(float, products, WindowTile::pixels* window_room);
    const WindowTile tile(args.window, args.a, corners);
    const auto lane = static_cast<int>(threadIdx.x % warp_size);
    const auto first = static_cast<int>(threadIdx.x / warp_size * 8 * tap_tiles);
    // Pixels that do not exist are read as pixel 0, and their products are not used.
    const auto address = [&](const Activations<const float>& map, int64_t pixel) {
      return halves_of(map.data) + greater<int64_t>(pixel, 0) * map.pitch;
    };
    const uint16_t* rows[] = {address(args.a, tile.pixel(lane / 4)), address(args.a, tile.pixel(lane / 4 + 8))};
    tile.for_regions([&](const WindowTile::Region& region) {
      if (first >= region.count) return;
      const uint16_t* others[tap_tiles];
      KINET_UNROLL
      for (int t = 0; t < tap_tiles; ++t) others[t] = address(args.b, tile.pixel(region, first + 8 * t + lane / 4));
      float sums[1][tap_tiles][4] = {};
      KINET_NO_UNROLL
      for (int span = 0; span < args.a.channels; span += span_size) {
        const int c = span + lane % 4 * vec8_size;
        const int count = args.a.channels - c;
        uint4 columns[tap_tiles];
        KINET_UNROLL
        for (int t = 0; t < tap_tiles; ++t) columns[t] = first_channels(read_vec8(others[t] + c, count > 0), count);
        multiply_span<Type>(sums, first_channels(read_vec8(rows[0] + c, count > 0), count),
                            first_channels(read_vec8(rows[1] + c, count > 0), count), columns);
      }
      KINET_UNROLL
      for (int i = 0; i < 2 * tap_tiles; ++i) {
        const int k = first + 8 * (i / 2) + lane % 4 * 2 + i % 2;
        const bool inside = tile.pixel(region, k) >= 0;
        tile.for_taps<2>(region, k, lane / 4, 8, [&](int r, int tap) {
          products[(lane / 4 + 8 * r) * window_room + tap] = inside ? sums[0][i / 2][2 * r + i % 2] : 0;
        });
      }
    });
    __syncthreads();
    const auto p = static_cast<int>(threadIdx.x / 8);
    const int64_t pixel = tile.pixel(p);
    const float* own = products + p * window_room;
    for (auto k = static_cast<int>(threadIdx.x % 8); k < args.out.channels && pixel >= 0; k += 8)
      elements(args.out)(pixel, k) = args.scale * (args.window.flow ? args.window.blend(pixel, own, k) : own[k]);
  }
}

}  // namespace

void run(CudaStream& stream, const CorrelationLookup& args) {
  const Grid grid{{WindowTile::blocks(args.a)}, {tile_threads}};
  const KernelCost cost("correlation_lookup", bytes_of(args.window.flow, args.a, args.b, args.out));
  with_half_type(stream, args.a.type, [&]<DType Type>() { launch(stream, cost, lookup_kernel<Type>, grid, args); });
}

}  // namespace kinet::kernels
