#include <kinet/kernels/epilogue.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) epilogue_kernel(ApplyEpilogue args) {
  const Epilogue& epilogue = args.epilogue;
  for (const int64_t pixel : grid_stride_y(args.x.count())) {
    for (const int64_t c : grid_stride_x(args.x.channels)) {
      float value = args.x(pixel, c);
      if (epilogue.bias != nullptr) value += epilogue.bias[c];
      if (epilogue.residual) value += epilogue.residual(pixel, c);
      if (epilogue.before) epilogue.before(pixel, c) = value;
      args.out(pixel, c) = epilogue.slope == nullptr || value > 0 ? value : value * epilogue.slope[c];
    }
  }
}

// A thread keeps to one channel. The block adds up its rows in shared memory, and the blocks meet by atomics.
__global__ void __launch_bounds__(block_size, resident_blocks) epilogue_backward_kernel(EpilogueBackward args) {
  __shared__ float2 sums[block_size];
  const int64_t channels = args.d_out.channels;
  for (const int64_t c : grid_stride_x(round_up<int64_t>(channels, blockDim.x))) {
    float2 sum{0, 0};  // For the bias and the slope.
    for (const int64_t pixel : grid_stride_y(c < channels ? args.d_out.count() : 0)) {
      float gradient = args.d_out(pixel, c);
      if (args.slope != nullptr && !(args.before(pixel, c) > 0)) {
        sum.y += gradient * args.before(pixel, c);
        gradient *= args.slope[c];
      }
      sum.x += gradient;
      if (args.d_before) args.d_before(pixel, c) = gradient;
      if (args.d_residual) args.d_residual(pixel, c) += gradient;
    }
    sums[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && c < channels) {
      for (unsigned row = 1; row < blockDim.y; ++row) {
        sum.x += sums[row * blockDim.x + threadIdx.x].x;
        sum.y += sums[row * blockDim.x + threadIdx.x].y;
      }
      if (args.d_bias != nullptr) atomicAdd(args.d_bias + c, sum.x);
      if (args.d_slope != nullptr) atomicAdd(args.d_slope + c, sum.y);
    }
    __syncthreads();
  }
}

}  // namespace

void run(CudaStream& stream, const ApplyEpilogue& args) {
  launch(stream, "epilogue", epilogue_kernel, Grid::over(args.x.channels, args.x.count(), 4), args);
}

void run(CudaStream& stream, const EpilogueBackward& args) {
  launch(stream, "epilogue_backward", epilogue_backward_kernel, Grid::over(args.d_out.channels, args.d_out.count(), 32),
         args);
}

}  // namespace kinet::kernels
