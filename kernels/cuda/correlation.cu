#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

constexpr int product_lanes = 4;

// A row of the block's threads takes one row of a pixel's square, and shares out the channels.
__global__ void __launch_bounds__(block_size, resident_blocks)
    window_products_kernel(WindowProducts args, Divisor sides, Places place, int64_t count) {
  constexpr int batch = 5;  // Taps whose loads are in flight together.
  const int side = args.window.side();
  for (int64_t pixel : grid_stride_y(round_up<int64_t>(count, blockDim.y))) {
    const bool idle = pixel >= count;  // It still joins the shuffles.
    const auto row = static_cast<int>(sides.split(pixel));
    if (idle) pixel = 0;
    const auto at = place(pixel);
    const auto corner = args.window.corner(pixel, at.y, at.x);
    const int y = corner.top + row;
    const int channels = !idle && y >= 0 && y < args.b.height ? args.a.channels : 0;
    for (int first = 0; first < side; first += batch) {
      float sums[batch] = {};
      for (auto c = static_cast<int>(threadIdx.x * vec8_size); c < channels; c += product_lanes * vec8_size) {
        const auto inside = [&](int k) {
          return first + k < side && corner.left + first + k >= 0 && corner.left + first + k < args.b.width;
        };
        RawVec8 others[batch] = {};
        KINET_UNROLL
        for (int k = 0; k < batch; ++k) {
          if (inside(k)) others[k] = fetch(elements(args.b).at(at.n, y, corner.left + first + k) + c, channels - c);
        }
        const Vec8 a = load(args.a, pixel, c);
        KINET_UNROLL
        for (int k = 0; k < batch; ++k) {
          if (!inside(k)) continue;
          const Vec8 b = others[k].widen(args.b.type);
          KINET_UNROLL
          for (int i = 0; i < vec8_size; ++i) sums[k] += a[i] * b[i];
        }
      }
      KINET_UNROLL
      for (int k = 0; k < batch; ++k) {
        for (int bit = product_lanes / 2; bit > 0; bit /= 2) sums[k] += __shfl_xor_sync(0xFFFFFFFFU, sums[k], bit);
        if (!idle && threadIdx.x == 0 && first + k < side) args.out(pixel, row * side + first + k) = sums[k];
      }
    }
  }
}

}  // namespace

void run(CudaStream& stream, const WindowProducts& args) {
  const int64_t count = args.rows() * args.window.side();
  launch(stream, {"window_products", bytes_of(args.window.flow, args.a, args.b, args.out)}, window_products_kernel,
         Grid::over(product_lanes, count), args, Divisor(args.window.side()), Places(args.a), count);
}

KINET_RUN_ROWS(WindowProductsBackward,
               bytes_of(args.window.flow, args.a, args.b, args.d_out) + 2 * bytes_of(args.d_a, args.d_b))
KINET_RUN_ROWS(PickProducts, bytes_of(args.window.flow, args.from, args.to))
KINET_RUN_ROWS(BlendWindow, bytes_of(args.window.flow, args.products, args.out))
KINET_RUN_ROWS(BlendWindowBackward,
               bytes_of(args.window.flow, args.products, args.d_out) + 2 * bytes_of(args.d_products, args.d_flow))

}  // namespace kinet::kernels
