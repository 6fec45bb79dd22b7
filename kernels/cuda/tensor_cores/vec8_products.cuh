#pragma once

#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

// Products whose operands come straight from global memory or from registers. A product does not care in which order
// its depth runs, as long as both sides agree. So of each span of 32 channels, lane 4 g + q simply holds vec8 q.

namespace kinet::kernels {

constexpr int span_size = 4 * vec8_size;

/// Adds one span of the depth to `sums`. `upper` and `lower` are of rows g and g + 8, and `columns[t]` is of column g
/// of tile t.
template <DType Type, int Tiles>
__device__ void multiply_span(float (&sums)[1][Tiles][4], const uint4& upper, const uint4& lower,
                              const uint4 (&columns)[Tiles]) {
  KINET_UNROLL
  for (int half = 0; half < 2; ++half) {
    const auto word = [&](const uint4& words, int i) {
      return half == 0 ? (i == 0 ? words.x : words.y) : (i == 0 ? words.z : words.w);
    };
    const uint32_t a[1][4] = {{word(upper, 0), word(lower, 0), word(upper, 1), word(lower, 1)}};
    uint32_t b[Tiles / 2][4];
    KINET_UNROLL
    for (int i = 0; i < 2 * Tiles; ++i) b[i / 4][i % 4] = word(columns[i / 2], i % 2);
    multiply_tiles<Type>(sums, a, b);
  }
}

}  // namespace kinet::kernels
