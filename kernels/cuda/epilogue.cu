#include <kinet/kernels/cuda/half.h>

#include <kinet/kernels/cuda/pack.cuh>

namespace kinet::kernels {
namespace {

__device__ float widened(const ApplyEpilogue& /*args*/, float value) { return value; }
__device__ float widened(const FromHalf& args, uint16_t value) {
  return args.type == DType::float16 ? detail::from_float16(value) : same_bits<float>(uint32_t{value} << 16);
}

template <int N, class Args>
__global__ void __launch_bounds__(block_size, resident_blocks) epilogue_kernel(Args args) {
  using Floats = Pack<float, N>;
  using Sums = Pack<std::remove_cv_t<std::remove_pointer_t<decltype(args.x.data)>>, N>;
  const Epilogue& epilogue = args.epilogue;
  for (const int64_t group : grid_stride_x(args.out.channels / N)) {
    const int64_t c = group * N;
    const Floats bias = epilogue.bias != nullptr ? Floats::load(epilogue.bias + c) : Floats();
    const Floats slope = epilogue.slope != nullptr ? Floats::load(epilogue.slope + c) : Floats();
    for (const int64_t pixel : grid_stride_y(args.out.count())) {
      const Sums sums = Sums::load(args.x.at(pixel) + c);
      Floats values = epilogue.residual ? Floats::load(epilogue.residual.at(pixel) + c) : Floats();
      for (int i = 0; i < N; ++i) values.of[i] += widened(args, sums.of[i]) + bias.of[i];
      if (epilogue.before) values.store(epilogue.before.at(pixel) + c);
      for (int i = 0; i < N; ++i) values.of[i] *= epilogue.slope == nullptr || values.of[i] > 0 ? 1 : slope.of[i];
      values.store(args.out.at(pixel) + c);
    }
  }
}

template <class Args>
void launch_epilogue(CudaStream& stream, const Args& args, bool sums_in_fours) {
  const auto& [bias, residual, slope, before] = args.epilogue;
  const bool wide = sums_in_fours && in_fours(bias) && in_fours(residual) && in_fours(slope) && in_fours(before) &&
                    in_fours(args.out);
  launch(stream, "epilogue", wide ? epilogue_kernel<4, Args> : epilogue_kernel<1, Args>,
         Grid::over(args.out.channels / (wide ? 4 : 1), args.out.count(), 4), args);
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

void run(CudaStream& stream, const ApplyEpilogue& args) { launch_epilogue(stream, args, in_fours(args.x)); }

void run(CudaStream& stream, const FromHalf& args) { launch_epilogue(stream, args, true); }

void run(CudaStream& stream, const EpilogueBackward& args) {
  launch(stream, "epilogue_backward", epilogue_backward_kernel, Grid::over(args.d_out.channels, args.d_out.count(), 32),
         args);
}

}  // namespace kinet::kernels
