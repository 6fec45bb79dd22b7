#pragma once

#include <cstring>

/// Marks the maths that the CPU and CUDA kernels share.
#ifdef __CUDACC__
#define KINET_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KINET_HOST_DEVICE inline __attribute__((always_inline))
#endif

/// Says that the iterations of the next loop are independent, so that the CPU's compiler vectorises it.
#ifdef __CUDACC__
#define KINET_SIMD(clauses)
#else
#define KINET_PRAGMA(words) _Pragma(#words)
#define KINET_SIMD(clauses) KINET_PRAGMA(omp simd clauses)
#endif

namespace kinet {

// Device code cannot call std::min and std::max.
template <class T>
KINET_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
KINET_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
KINET_HOST_DEVICE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
KINET_HOST_DEVICE T round_up(T a, T multiple) {
  return ceil_div(a, multiple) * multiple;
}

template <class To, class From>
KINET_HOST_DEVICE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

}  // namespace kinet
