#include <kinet/kernels/depthwise.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) depthwise_kernel(Depthwise args) {
  for (const int64_t pixel : grid_stride_y(args.x.count())) {
    const auto at = args.x.place(pixel);
    const int top = at.y - args.weight.height / 2;
    const int left = at.x - args.weight.width / 2;
    for (const int64_t c : grid_stride_x(args.x.channels)) {
      float sum = args.bias != nullptr ? args.bias[c] : 0;
      for (int i = greater(-top, 0); i < lesser(args.weight.height, args.x.height - top); ++i) {
        for (int j = greater(-left, 0); j < lesser(args.weight.width, args.x.width - left); ++j) {
          sum += args.tap(i, j)[c] * args.x.at(at.n, top + i, left + j)[c];
        }
      }
      if (args.residual) sum += args.residual(pixel, c);
      args.out(pixel, c) = args.gelu ? sum * normal_share(sum) : sum;
    }
  }
}

}  // namespace

void run(CudaStream& stream, const Depthwise& args) {
  launch(stream, "depthwise", depthwise_kernel, Grid::over(args.x.channels, args.x.count()), args);
}

KINET_RUN_ROWS(DepthwiseTransposed)
KINET_RUN_ROWS(DepthwiseStrided)
KINET_RUN_ROWS(DepthwiseRowGradients)

}  // namespace kinet::kernels
