#pragma once

#include <kinet/kernels/maths/maths.h>

#include <kinet/core/base/error.h>
#include <kinet/kernels/cuda/elements.cuh>

namespace kinet::kernels {

/// The `Lanes` of kernels/maths/rows.h on a GPU: a part of a warp, a warp, or a whole block.
template <int Width>
struct ThreadLanes {
  template <class T>
  __device__ Elements<T> view(const Activations<T>& image) const {
    return elements(image);
  }
  template <class Body>
  __device__ void each(int count, const Body& body) const {
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += Width) body(i);
  }
  template <class Body>
  __device__ void share(int count, const Body& body) const {
    each(count, body);
  }
  template <class Body>
  __device__ void share_square(int side, const Body& body) const {
    each(side * side, [&](int k) { body(k / side, k % side); });
  }
  template <class Number>
  __device__ Number total(Number value) const {
    constexpr int in_warp = Width < warp_size ? Width : warp_size;
    const unsigned lanes = 0xFFFFFFFFU >> (warp_size - in_warp) << threadIdx.y * in_warp % warp_size;
    for (int bit = in_warp / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(lanes, value, bit);
    if constexpr (Width > warp_size) {
      KINET_SHARED(Number, warps, Width / warp_size);
      if (threadIdx.x % warp_size == 0) warps[threadIdx.x / warp_size] = value;
      __syncthreads();
      value = 0;
      for (const Number part : warps) value += part;
      __syncthreads();  // The next call overwrites `warps`.
    }
    return value;
  }
  template <class Term>
  __device__ auto sum(int count, const Term& term) const {
    decltype(term(0)) result = 0;
    each(count, [&](int i) { result += term(i); });
    return total(result);
  }

  template <class Term>
  __device__ float max(int count, const Term& term) const {
    static_assert(Width == warp_size);
    float result = -INFINITY;
    each(count, [&](int i) { result = greater(result, term(i)); });
    for (int bit = warp_size / 2; bit > 0; bit /= 2)
      result = greater(result, __shfl_xor_sync(0xFFFFFFFFU, result, bit));
    return result;
  }

  __device__ bool leads() const { return threadIdx.x == 0; }
  __device__ void add(float* to, float value) const { atomicAdd(to, value); }

  // Positive floats are in the order of their bits, and negative ones in the reverse.
  __device__ void raise(float* to, float value) const {
    if (const int bits = same_bits<int>(value); bits >= 0) {
      atomicMax(reinterpret_cast<int*>(to), bits);
    } else {
      atomicMin(reinterpret_cast<unsigned*>(to), static_cast<unsigned>(bits));
    }
  }
};

template <int Width, class Kernel>
__global__ void __launch_bounds__(block_size, resident_blocks) rows_kernel(Kernel kernel, int64_t rows) {
  for (const int64_t row : grid_stride_y(rows)) kernel.row(row, ThreadLanes<Width>());
}

/// Gives each row `Width` threads.
template <int Width = warp_size, class Kernel>
void launch_rows(CudaStream& stream, const KernelCost& cost, const Kernel& kernel) {
  if (kernel.rows() > UINT32_MAX) fail(current_call_site(), ": its tensor has too many pixels. Split the batch.");
  const Grid grid{{1, Grid::capped(ceil_div<int64_t>(kernel.rows(), block_size / Width))}, {Width, block_size / Width}};
  launch(stream, cost, rows_kernel<Width, Kernel>, grid, kernel, kernel.rows());
}

}  // namespace kinet::kernels

/// Defines `run` for a row kernel. After its name come the bytes that it moves, as an expression of `args`.
#define KINET_RUN_ROWS(Kernel, ...) \
  void run(CudaStream& stream, const Kernel& args) { launch_rows(stream, {#Kernel, __VA_ARGS__}, args); }

/// Runs a row kernel with a block for each row, where rows are few and long, as those of a frame are.
#define KINET_RUN_LONG_ROWS(Kernel, ...) \
  void run(CudaStream& stream, const Kernel& args) { launch_rows<block_size>(stream, {#Kernel, __VA_ARGS__}, args); }
