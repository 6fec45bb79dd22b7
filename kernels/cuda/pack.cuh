#pragma once

#include <kinet/kernels/views.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {

/// Adjacent values that a thread moves with one instruction.
template <class T, int N>
struct alignas(N * sizeof(T)) Pack {
  T of[N];

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
};

/// Whether these can be moved four floats at a time. One that is left out can.
inline bool in_fours(const float* data) { return reinterpret_cast<uintptr_t>(data) % 16 == 0; }
template <class T>
bool in_fours(const Pixels<T>& image) {
  return in_fours(image.data) && image.channels % 4 == 0 && image.pitch % 4 == 0;
}

}  // namespace kinet::kernels
