#include <kinet/kernels/resize.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) resize_kernel(Resize args) {
  for (const int64_t pixel : grid_stride_y(args.out.count())) {
    const auto at = args.out.place(pixel);
    const auto source = args.source(at.n, at.y, at.x);
    for (const int64_t c : grid_stride_x(args.out.channels)) args.out(pixel, c) = args.gain * source.value(c);
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks) resize_backward_kernel(ResizeBackward args) {
  for (const int64_t pixel : grid_stride_y(args.d_x.count())) {
    const auto at = args.d_x.place(pixel);
    for (const int64_t c : grid_stride_x(args.d_x.channels)) {
      float sum = 0;
      args.for_readers(at.n, at.y, at.x, [&](const float* d_out, float weight) { sum += weight * d_out[c]; });
      args.d_x(pixel, c) += sum;
    }
  }
}

}  // namespace

void run(CudaStream& stream, const Resize& args) {
  launch(stream, "resize", resize_kernel, Grid::over(args.out.channels, args.out.count()), args);
}

void run(CudaStream& stream, const ResizeBackward& args) {
  launch(stream, "resize_backward", resize_backward_kernel, Grid::over(args.d_x.channels, args.d_x.count()), args);
}

}  // namespace kinet::kernels
