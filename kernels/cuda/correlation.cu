#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/vec8.cuh>
#include <kinet/kernels/cuda/window_tile.cuh>

namespace kinet::kernels {
namespace {

constexpr int region_pixels = WindowTile::region_side * WindowTile::region_side;
constexpr int window_channels = 128;  // At a time.

// A thread takes a pixel of the region, and multiplies it with all of the tile's, which lie in shared memory.
__global__ void __launch_bounds__(region_pixels, resident_blocks)
    window_products_kernel(KINET_IN_PLACE WindowProducts args) {
  constexpr int vec8s = window_channels / vec8_size;
  static_assert(WindowTile::pixels * vec8s == region_pixels);
  KINET_SHARED(SearchWindow::Corner, corners, WindowTile::pixels);
  KINET_SHARED(float4, own, 2 * region_pixels);
  const WindowTile tile(args.window, args.a, corners);
  const auto thread = static_cast<int>(threadIdx.x);
  tile.for_regions([&](const WindowTile::Region& region) {
    const int64_t other = tile.pixel(region, thread);
    float sums[WindowTile::pixels] = {};
    for (int first = 0; first < args.a.channels; first += window_channels) {
      const int64_t pixel = tile.pixel(thread / vec8s);
      const int channel = first + thread % vec8s * vec8_size;
      const Vec8 a = pixel >= 0 && channel < args.a.channels ? load(args.a, pixel, channel) : Vec8{};
      __syncthreads();
      own[2 * thread] = {a[0], a[1], a[2], a[3]};
      own[2 * thread + 1] = {a[4], a[5], a[6], a[7]};
      __syncthreads();
      KINET_NO_UNROLL
      for (int v = 0; v < vec8s && other >= 0 && first + v * vec8_size < args.a.channels; ++v) {
        const Vec8 b = load(args.b, other, first + v * vec8_size);
        KINET_NO_UNROLL
        for (int half = 0; half < 2; ++half) {
          const float4 by = half == 0 ? float4{b[0], b[1], b[2], b[3]} : float4{b[4], b[5], b[6], b[7]};
          KINET_UNROLL
          for (int p = 0; p < WindowTile::pixels; ++p) {
            const float4 four = own[2 * (p * vec8s + v) + half];
            sums[p] = sums[p] + four.x * by.x + four.y * by.y + four.z * by.z + four.w * by.w;
          }
        }
      }
    }
    // Unrolled, this loop would hold on to many addresses. So the sums move down instead.
    KINET_NO_UNROLL
    for (int p = 0; p < WindowTile::pixels; ++p) {
      tile.for_taps<1>(region, thread, p, 0, [&](int /*first*/, int tap) { args.out(tile.pixel(p), tap) = sums[0]; });
      KINET_UNROLL
      for (int k = 1; k < WindowTile::pixels; ++k) sums[k - 1] = sums[k];
    }
  });
}

// A thread takes a channel. It keeps the tile's values and gradients in registers, so each pixel of the region gets one
// atomic for the whole tile.
__global__ void __launch_bounds__(window_channels, 4)
    window_gradient_kernel(KINET_IN_PLACE WindowProductsBackward args) {
  constexpr int quads = WindowTile::pixels / 4;
  KINET_SHARED(SearchWindow::Corner, corners, WindowTile::pixels);
  KINET_SHARED(float4, gradients, quads * region_pixels);
  KINET_SHARED(int, others, region_pixels);
  const WindowTile tile(args.window, args.a, corners);
  const auto c = static_cast<int>(blockIdx.y * window_channels + threadIdx.x);
  const bool exists = c < args.a.channels;
  float a[WindowTile::pixels];
  float d_a[WindowTile::pixels] = {};
  KINET_UNROLL
  for (int p = 0; p < WindowTile::pixels; ++p)
    a[p] = exists && tile.pixel(p) >= 0 ? elements(args.a)(tile.pixel(p), c) : 0;
  tile.for_regions([&](const WindowTile::Region& region) {
    __syncthreads();
    for (auto i = static_cast<int>(threadIdx.x); i < quads * region.count; i += window_channels) {
      float four[4] = {};
      tile.for_taps<4>(region, i / quads, i % quads * 4, 1,
                       [&](int k, int tap) { four[k] = args.d_out(tile.pixel(i % quads * 4 + k), tap); });
      gradients[i] = {four[0], four[1], four[2], four[3]};
      if (i % quads == 0) others[i / quads] = tile.pixel(region, i / quads);
    }
    __syncthreads();
    const auto value_at = [&](int k) {
      return k < region.count && others[k] >= 0 ? elements(args.b)(others[k], c) : 0;
    };
    float ahead[] = {exists ? value_at(0) : 0, exists ? value_at(1) : 0};
    KINET_NO_UNROLL
    for (int k = 0; k < region.count && exists; ++k) {
      const float b = ahead[0];
      ahead[0] = ahead[1];
      ahead[1] = value_at(k + 2);
      if (others[k] < 0) continue;
      float d_b = 0;
      KINET_UNROLL
      for (int q = 0; q < quads; ++q) {
        const float4 quad = gradients[k * quads + q];
        const float four[] = {quad.x, quad.y, quad.z, quad.w};
        KINET_UNROLL
        for (int i = 0; i < 4; ++i) {
          d_a[4 * q + i] += four[i] * b;
          d_b += four[i] * a[4 * q + i];
        }
      }
      if (args.d_b) atomicAdd(&args.d_b(others[k], c), d_b);
    }
  });
  KINET_UNROLL
  for (int p = 0; p < WindowTile::pixels; ++p) {
    if (args.d_a && exists && tile.pixel(p) >= 0) args.d_a(tile.pixel(p), c) += d_a[p];
  }
}

}  // namespace

void run(CudaStream& stream, const WindowProducts& args) {
  launch(stream, {"window_products", bytes_of(args.window.flow, args.a, args.b, args.out)}, window_products_kernel,
         Grid{{WindowTile::blocks(args.a)}, {region_pixels}}, args);
}

void run(CudaStream& stream, const WindowProductsBackward& args) {
  launch(stream,
         {"window_gradient", bytes_of(args.window.flow, args.a, args.b, args.d_out) + 2 * bytes_of(args.d_a, args.d_b)},
         window_gradient_kernel,
         Grid{dim3(WindowTile::blocks(args.a), ceil_div(args.a.channels, window_channels)), {window_channels}}, args);
}

KINET_RUN_ROWS(PickProducts, bytes_of(args.window.flow, args.from, args.to))
KINET_RUN_ROWS(BlendWindow, bytes_of(args.window.flow, args.products, args.out))
KINET_RUN_ROWS(BlendWindowBackward,
               bytes_of(args.window.flow, args.products, args.d_out) + 2 * bytes_of(args.d_products, args.d_flow))

}  // namespace kinet::kernels
