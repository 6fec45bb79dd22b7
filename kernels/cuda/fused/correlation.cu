// A warp takes a pixel. Its features are every row of a product, and the taps of its window are the columns.

#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/tensor_cores/vec8_products.cuh>

namespace kinet::kernels {
namespace {

constexpr int lookup_warps = tile_threads / warp_size;
constexpr int tap_tiles = 8;  // At a time. Two such rounds cover the largest window.
constexpr int window_room = 2 * 8 * tap_tiles;

/// Zeros from the last channel on, since the padding may hold anything.
__device__ uint4 read_channels(const Activations<const float>& map, int64_t pixel, int c) {
  const uint16_t* from = halves_of(map.data) + greater<int64_t>(pixel, 0) * map.pitch + c;
  const int count = pixel < 0 ? 0 : map.channels - c;
  if (count <= 0 || count >= vec8_size) return read_vec8(from, count > 0);
  note_access(nullptr);
  const RawVec8 raw = fetch(ElementPointer<const float>{reinterpret_cast<const float*>(from), DType::float16}, count);
  return {raw.words[0], raw.words[1], raw.words[2], raw.words[3]};
}

template <DType Type>
__global__ void __launch_bounds__(tile_threads, 3) lookup_kernel(CorrelationLookup args, Places place) {
  if constexpr (has_fused_kernels) {
    const auto lane = static_cast<int>(threadIdx.x % warp_size);
    const int64_t own = int64_t{blockIdx.x} * lookup_warps + threadIdx.x / warp_size;
    const int64_t pixel = lesser(own, args.a.count() - 1);
    const auto at = place(pixel);
    const auto corner = args.window.corner(pixel, at.y, at.x);
    const int side = args.window.side();
    float* products = dynamic_shared<float>() + threadIdx.x / warp_size * window_room;
    KINET_NO_UNROLL
    for (int first = 0; first < side * side; first += 8 * tap_tiles) {
      int64_t others[tap_tiles];
      KINET_UNROLL
      for (int t = 0; t < tap_tiles; ++t) {
        const int tap = first + 8 * t + lane / 4;
        const int y = corner.top + tap / side;
        const int x = corner.left + tap % side;
        const bool inside = tap < side * side && y >= 0 && y < args.b.height && x >= 0 && x < args.b.width;
        others[t] = inside ? (int64_t{at.n} * args.b.height + y) * args.b.width + x : -1;
      }
      float sums[1][tap_tiles][4] = {};
      KINET_NO_UNROLL
      for (int span = 0; span < args.a.channels; span += span_size) {
        const int c = span + lane % 4 * vec8_size;
        uint4 columns[tap_tiles];
        KINET_UNROLL
        for (int t = 0; t < tap_tiles; ++t) columns[t] = read_channels(args.b, others[t], c);
        const uint4 row = read_channels(args.a, pixel, c);
        multiply_span<Type>(sums, row, row, columns);
      }
      // All rows are the same, so the lanes of row t store tile t.
      float2 pair{};
      KINET_UNROLL
      for (int t = 0; t < tap_tiles; ++t) pair = t == lane / 4 ? float2{sums[0][t][0], sums[0][t][1]} : pair;
      reinterpret_cast<float2*>(products + first)[lane] = pair;
    }
    __syncthreads();
    for (int k = lane; k < args.out.channels && own == pixel; k += warp_size)
      elements(args.out)(pixel, k) =
          args.scale * (args.window.flow ? args.window.blend(pixel, products, k) : products[k]);
  }
}

}  // namespace

void run(CudaStream& stream, const CorrelationLookup& args) {
  const Grid grid{dim3(ceil_div<int64_t>(args.a.count(), lookup_warps)),
                  {tile_threads},
                  sizeof(float) * lookup_warps * window_room};
  const KernelCost cost("correlation_lookup", bytes_of(args.window.flow, args.a, args.b, args.out));
  with_half_type(stream, args.a.type,
                 [&]<DType Type>() { launch(stream, cost, lookup_kernel<Type>, grid, args, Places(args.a)); });
}

}  // namespace kinet::kernels
