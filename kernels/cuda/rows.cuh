#pragma once

#include <kinet/kernels/maths.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {

/// The `Lanes` of kernels/rows.h on a GPU.
struct WarpLanes {
  template <class Body>
  __device__ void each(int count, const Body& body) const {
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += warp_size) body(i);
  }

  template <class Body>
  __device__ void share(int count, const Body& body) const {
    each(count, body);
  }

  template <class Number>
  __device__ Number total(Number value) const {
    for (int bit = warp_size / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(0xFFFFFFFFU, value, bit);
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
    float result = -INFINITY;
    each(count, [&](int i) { result = greater(result, term(i)); });
    for (int bit = warp_size / 2; bit > 0; bit /= 2)
      result = greater(result, __shfl_xor_sync(0xFFFFFFFFU, result, bit));
    return result;
  }

  template <class Terms, class Finish>
  __device__ void columns(int width, int count, const Terms& terms, const Finish& finish) const {
    each(width, [&](int i) {
      float result = 0;
      for (int k = 0; k < count; ++k) result += terms(k)(i);
      finish(i, result);
    });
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

template <class Kernel>
__global__ void __launch_bounds__(block_size, resident_blocks) rows_kernel(Kernel kernel, int64_t rows) {
  for (const int64_t row : grid_stride_y(rows)) kernel.row(row, WarpLanes());
}

}  // namespace kinet::kernels

/// Defines `run` for a row kernel.
#define KINET_RUN_ROWS(Kernel)                                                                           \
  void run(CudaStream& stream, const Kernel& args) {                                                     \
    launch(stream, #Kernel, rows_kernel<Kernel>, Grid::over(warp_size, args.rows()), args, args.rows()); \
  }
