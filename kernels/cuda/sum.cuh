#pragma once

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {

/// The sum of `value` over a one-dimensional block, valid in thread 0. Every thread must call it.
__device__ inline float block_sum(float value) {
  KINET_SHARED(float, warp_sums, block_size / warp_size);
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xFFFFFFFFU, value, distance);
  if (threadIdx.x % warp_size == 0) warp_sums[threadIdx.x / warp_size] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < block_size / warp_size; ++warp) value += warp_sums[warp];
  }
  __syncthreads();  // The next call overwrites `warp_sums`.
  return value;
}

/// A stream's counters of the blocks that have done their piece of some work. Between launches they are 0.
class Arrivals {
 public:
  static constexpr int count = 128;

  explicit Arrivals(CudaStream& stream);
  ~Arrivals();
  Arrivals(const Arrivals&) = delete;
  Arrivals& operator=(const Arrivals&) = delete;

  unsigned* data() const { return counters_; }

 private:
  Device device_;
  unsigned* counters_ = nullptr;
};

/// Whether this is the last of `blocks` to arrive at one of those counters. It then sees all that the others wrote
/// before they did, if it reads that as volatile. Every thread must call it.
__device__ inline bool arrives_last(unsigned* counter, unsigned blocks) {
  __threadfence();
  __syncthreads();
  const bool last = threadIdx.x == 0 && atomicInc(counter, blocks - 1) == blocks - 1;
  __threadfence();
  return __syncthreads_or(last ? 1 : 0) != 0;
}

// Whichever block comes last adds up the pieces, in their own order.
template <class Series>
__global__ void __launch_bounds__(block_size, resident_blocks)
    sums_kernel(Series series, int64_t outputs, int64_t terms, volatile float* partials, unsigned* arrivals) {
  for (const int64_t output : grid_stride_y(outputs)) {
    float sum = 0;
    for (const int64_t term : grid_stride_x(terms)) sum += series.term(output, term);
    sum = block_sum(sum);
    if (gridDim.x > 1) {
      if (threadIdx.x == 0) partials[output * gridDim.x + blockIdx.x] = sum;
      if (!arrives_last(arrivals + output, gridDim.x)) continue;
      sum = 0;
      for (unsigned piece = threadIdx.x; piece < gridDim.x; piece += block_size)
        sum += partials[output * gridDim.x + piece];
      sum = block_sum(sum);
    }
    if (threadIdx.x == 0) series.finish(output, sum);
  }
}

/// For each output, calls `series.finish(output, sum of series.term(output, i))`. No float is added by an atomic, so
/// equal inputs give equal bits on every device: replicas rely on that. A thread takes `Series::terms_each` terms or
/// more.
template <class Series>
void sum_series(CudaStream& stream, const KernelCost& cost, const Series& series, int64_t outputs, int64_t terms) {
  const auto pieces = static_cast<unsigned>(
      lesser<int64_t>(terms / (int64_t{Series::terms_each} * block_size) + 1, outputs > Arrivals::count ? 1 : 1024));
  const Scratch<float> partials(stream.pool(), pieces > 1 ? outputs * pieces : 0);
  launch(stream, {cost.name, cost.bytes + (pieces > 1 ? 8 * outputs * pieces : 0)}, sums_kernel<Series>,
         Grid{.blocks = {pieces, Grid::capped(outputs)}}, series, outputs, terms, partials.data(),
         pieces > 1 ? stream.attachment<Arrivals>().data() : nullptr);
}

}  // namespace kinet::kernels
