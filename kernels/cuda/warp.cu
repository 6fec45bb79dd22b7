#include <kinet/kernels/warp.h>

#include <kinet/kernels/cuda/bilinear.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, streaming_blocks) warp_kernel(Warp args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    const auto at = vec8s.place(pixel);
    store(mix_corners(warp_source(elements(args.image), args.flow, at.n, at.y, at.x), c, args.image.channels), args.out,
          pixel, c);
  });
}

// A thread has one channel, so that a warp's atomics go to adjacent addresses.
__global__ void __launch_bounds__(block_size, resident_blocks)
    warp_image_gradient_kernel(WarpBackward args, Places place) {
  for (const int64_t pixel : grid_stride_y(args.d_out.count())) {
    const auto at = place(pixel);
    const auto source = warp_source(args.d_image, args.flow, at.n, at.y, at.x);
    for (const int64_t c : grid_stride_x(args.d_out.channels)) {
      const float gradient = elements(args.d_out)(pixel, c);
      source.for_each([&](float* d_image, float weight) { atomicAdd(d_image + c, weight * gradient); });
    }
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks)
    warp_flow_gradient_kernel(WarpBackward args, Places place) {
  for (const int64_t pixel : grid_stride_x(args.d_out.count())) {
    const auto at = place(pixel);
    const auto corners = warp_source(elements(args.image), args.flow, at.n, at.y, at.x);
    float along_x = 0;
    float along_y = 0;
    for (int c = 0; c < args.image.channels; c += vec8_size) {
      const RawVec8 raw = fetch(args.d_out, pixel, c);
      const Corners<Vec8> source = load_corners(corners, c, args.image.channels);
      const Vec8 d_out = raw.widen(args.d_out.type);
      KINET_UNROLL
      for (int i = 0; i < vec8_size; ++i) {
        along_x += d_out[i] * source.slope_x(i);
        along_y += d_out[i] * source.slope_y(i);
      }
    }
    add({{corners.x.inside ? along_x : 0, corners.y.inside ? along_y : 0}}, args.d_flow, pixel, 0);
  }
}

}  // namespace

void run(CudaStream& stream, const Warp& args) {
  const Vec8Grid vec8s(args.out);
  launch(stream, {"warp", bytes_of(args.image, args.flow, args.out)}, warp_kernel, vec8s.grid(), args, vec8s);
}

void run(CudaStream& stream, const WarpBackward& args) {
  const int64_t pixels = args.d_out.count();
  const int64_t shared = bytes_of(args.flow, args.d_out);
  if (args.d_image) {
    launch(stream, {"warp_image_gradient", shared + 2 * args.d_image.bytes()}, warp_image_gradient_kernel,
           Grid::over(args.d_out.channels, pixels), args, Places(args.d_out));
  }
  if (args.d_flow) {
    launch(stream, {"warp_flow_gradient", shared + args.image.bytes() + args.d_flow.bytes_to_add()},
           warp_flow_gradient_kernel, Grid{{Grid::capped(ceil_div<int64_t>(pixels, warp_size))}, {warp_size}}, args,
           Places(args.d_out));
  }
}

}  // namespace kinet::kernels
