#pragma once

// Included ahead of every .cu file that the host compiler builds: CUDA's language, as far as kernels may use it.

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>

#undef __shared__
#define __shared__ static  // Blocks run one at a time.
#undef __launch_bounds__
#define __launch_bounds__(...)

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace kinet::emulator {

/// Stands for `<<<...>>>`. `thread` calls the kernel with copies of its arguments.
void launch(dim3 blocks, dim3 threads, size_t shared_bytes, cudaStream_t stream, std::function<void()> thread);

void* dynamic_shared();
void barrier(int line);

/// Waits for the lanes in `mask`, and returns the value that lane `source` brought.
uint64_t shuffle(unsigned mask, uint64_t value, int source);
int lane();

template <class T>
T shuffle_value(unsigned mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = shuffle(mask, bits, source);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace kinet::emulator

inline void __syncthreads(int line = __builtin_LINE()) { kinet::emulator::barrier(line); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source) {
  return kinet::emulator::shuffle_value(mask, value, source & 31);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, kinet::emulator::lane() ^ bits);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance) {
  const int lane = kinet::emulator::lane();
  return __shfl_sync(mask, value, lane + distance < 32 ? lane + distance : lane);
}

template <class T>
T atomicAdd(T* address, T value) {
  return std::atomic_ref<T>(*address).fetch_add(value, std::memory_order_relaxed);
}

template <class T, class Choose>
T atomic_choice(T* address, const Choose& choose) {
  std::atomic_ref<T> cell(*address);
  T old = cell.load(std::memory_order_relaxed);
  while (!cell.compare_exchange_weak(old, choose(old), std::memory_order_relaxed)) {
  }
  return old;
}

inline int atomicMax(int* address, int value) {
  return atomic_choice(address, [=](int old) { return std::max(old, value); });
}

inline unsigned atomicMin(unsigned* address, unsigned value) {
  return atomic_choice(address, [=](unsigned old) { return std::min(old, value); });
}
