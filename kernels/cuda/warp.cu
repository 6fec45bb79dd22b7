#include <kinet/kernels/warp.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) warp_kernel(Warp args) {
  for (const int64_t pixel : grid_stride_y(args.out.count())) {
    const auto at = args.out.place(pixel);
    const auto source = warp_source(args.image, args.flow, at.n, at.y, at.x);
    for (const int64_t c : grid_stride_x(args.out.channels)) args.out(pixel, c) = source.value(c);
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks) warp_image_gradient_kernel(WarpBackward args) {
  for (const int64_t pixel : grid_stride_y(args.d_out.count())) {
    const auto at = args.d_out.place(pixel);
    const auto source = warp_source(args.d_image, args.flow, at.n, at.y, at.x);
    for (const int64_t c : grid_stride_x(args.d_out.channels)) {
      const float gradient = args.d_out(pixel, c);
      source.for_each([&](float* d_image, float weight) { atomicAdd(d_image + c, weight * gradient); });
    }
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks) warp_flow_gradient_kernel(WarpBackward args) {
  for (const int64_t pixel : grid_stride_x(args.d_out.count())) {
    const auto at = args.d_out.place(pixel);
    add_flow_gradient(args, at.n, at.y, at.x);
  }
}

}  // namespace

void run(CudaStream& stream, const Warp& args) {
  launch(stream, "warp", warp_kernel, Grid::over(args.out.channels, args.out.count()), args);
}

void run(CudaStream& stream, const WarpBackward& args) {
  const int64_t pixels = args.d_out.count();
  if (args.d_image)
    launch(stream, "warp_image_gradient", warp_image_gradient_kernel, Grid::over(args.d_out.channels, pixels), args);
  if (args.d_flow) launch(stream, "warp_flow_gradient", warp_flow_gradient_kernel, Grid::over(pixels), args);
}

}  // namespace kinet::kernels
