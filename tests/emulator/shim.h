#pragma once

// Included ahead of every .cu file that the host compiler builds: CUDA's language, as far as kernels may use it.

#include <cuda_runtime.h>
#include <cstdlib>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>

#undef __shared__
#define __shared__ static_assert(false, "Declare it with KINET_SHARED, so that the emulator can count it.");
#undef __launch_bounds__
#define __launch_bounds__(...)

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace kinet::emulator {

/// Stands for `<<<...>>>`. `thread` calls the kernel with copies of its arguments.
void launch(const void* kernel, dim3 blocks, dim3 threads, size_t shared_bytes, cudaStream_t stream,
            std::function<void()> thread);

void* dynamic_shared();
/// Blocks run one at a time, so a static array of the host stands for a `__shared__` one.
void note_static_shared(void* address, size_t bytes);
/// Returns whether any thread brought `true`.
bool barrier(int line, bool vote);

/// Waits for the lanes in `mask`, and returns the value that lane `source` brought.
uint64_t shuffle(unsigned mask, uint64_t value, int source);
int lane();

/// For the statistics.
extern bool counting_accesses;
void note_access(const void* address);
void note_job(const char* name, int64_t bytes, dim3 blocks, dim3 threads);

// The twins of kernels/cuda/tensor_cores/instructions.cuh.

/// A thread's asynchronous copies. They arrive when it waits for them, and no sooner.
struct PendingCopies {
  struct Copy {
    void* to;
    const void* from;
    int bytes;
    int group;
  };
  static constexpr int room = 64;

  Copy ring[room];
  int first, end, groups;
};
PendingCopies& pending_copies();

inline void start_copy(void* to, const void* from, int bytes) {
  PendingCopies& pending = pending_copies();
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 16 != 0 || bytes < 0 || bytes > 16 ||
      pending.end - pending.first == PendingCopies::room) {
    std::abort();
  }
  pending.ring[pending.end++ % PendingCopies::room] = {to, from, bytes, pending.groups};
  std::memset(to, 0xFF, 16);  // It might arrive at any time, so nothing may count on the old contents either.
}
inline void commit_copies() { ++pending_copies().groups; }
inline void wait_for_copies(int still_pending) {
  for (PendingCopies& pending = pending_copies(); pending.first < pending.end; ++pending.first) {
    const PendingCopies::Copy& copy = pending.ring[pending.first % PendingCopies::room];
    if (copy.group >= pending.groups - still_pending) break;
    std::memset(copy.to, 0, 16);
    copy.bytes == 16 ? std::memcpy(copy.to, copy.from, 16) : std::memcpy(copy.to, copy.from, copy.bytes);
  }
}

/// `ldmatrix`, `count` times. Each lane brings the rows that it named, and leaves with its fragments.
void deal_matrices(uint32_t (*words)[4], int count, bool transposed);

/// `mma.m16n8k16` for `rows` by 2 `pairs` tiles.
struct TileProduct {
  float (*sums)[4];
  const uint32_t (*a)[4];
  const uint32_t (*b)[4];
  int rows, pairs;
  bool bfloat16;
  bool half_sums = false;  ///< The sums hold float16 values, and are rounded to that again.
};
void multiply_tiles(const TileProduct& product);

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

inline void __syncthreads(int line = __builtin_LINE()) { kinet::emulator::barrier(line, false); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return kinet::emulator::barrier(line, vote != 0); }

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

inline unsigned atomicInc(unsigned* address, unsigned last) {
  return atomic_choice(address, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}

inline void __threadfence() {}  // Blocks run one at a time.

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned long long>(static_cast<unsigned __int128>(a) * b >> 64);
}
