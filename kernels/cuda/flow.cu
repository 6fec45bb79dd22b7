#include <kinet/kernels/flow.h>
#include <kinet/core/cuda/launch.cuh>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(PixelGrid, args.out.bytes())
KINET_RUN_ROWS(ConvexUpsample, bytes_of(args.flow, args.mask, args.out))
KINET_RUN_ROWS(ConvexUpsampleBackward,
               bytes_of(args.flow, args.mask, args.d_out) + 2 * args.d_flow.bytes() + args.d_mask.bytes_to_add())

namespace {

// A warp searches for each cell.
__global__ void __launch_bounds__(block_size, resident_blocks) carry_forward_kernel(CarryForward args) {
  for (const int64_t target : grid_stride_y(args.batch * args.cells())) {
    CarryForward::Nearest nearest = args.search(target, static_cast<int>(threadIdx.x), warp_size);
    for (int bit = warp_size / 2; bit > 0; bit /= 2) {
      const CarryForward::Nearest other{__shfl_xor_sync(0xFFFFFFFFU, nearest.distance, bit),
                                        __shfl_xor_sync(0xFFFFFFFFU, nearest.source, bit)};
      if (other.beats(nearest)) nearest = other;
    }
    if (threadIdx.x == 0) args.store(target, nearest);
  }
}

}  // namespace

void run(CudaStream& stream, const CarryForward& args) {
  launch(stream, {"carry_forward", int64_t{16} * args.batch * args.cells()}, carry_forward_kernel,
         Grid::over(warp_size, args.batch * args.cells()), args);
}

}  // namespace kinet::kernels
