#pragma once

#include <kinet/kernels/cuda/rows.cuh>

#define KINET_PACKET __device__ __forceinline__

// What kernels/packets/sampling-inl.h asks of a backend. A packet is one pixel.
namespace kinet::kernels::packets {

using Real = float;
using Int = int;
using Mask = bool;
struct Quad {
  Real of[4];
};

KINET_PACKET bool any(Mask mask) { return mask; }
KINET_PACKET bool all(Mask mask) { return mask; }
KINET_PACKET Real splat(float value) { return value; }
KINET_PACKET Real to_real(Int value) { return static_cast<float>(value); }
KINET_PACKET Int to_int(Real value) { return static_cast<int>(value); }
KINET_PACKET Real absolute(Real value) { return fabsf(value); }
KINET_PACKET Real square_root(Real value) { return sqrtf(value); }
KINET_PACKET Mask is_nan(Real value) { return std::isnan(value); }

template <int N>
KINET_PACKET Quad fetch(const Pixels<const float>& image, int n, Int x, Int y) {
  const float* pixel = image.at(n, y, x);
  Quad quad{};
  for (int c = 0; c < N; ++c) quad.of[c] = pixel[c];
  return quad;
}

template <class... Values>
KINET_PACKET void put(const Pixels<float>& image, int n, Int x, Int y, Values... values) {
  float* pixel = image.at(n, y, x);
  ((*pixel++ = values), ...);
}

/// A packet kernel as a row kernel.
template <class Kernel>
struct Rows {
  Kernel kernel;

  int64_t rows() const { return int64_t{kernel.out.batch} * kernel.out.height; }
  template <class Lanes>
  __device__ void row(int64_t index, Lanes lanes) const {
    const auto n = static_cast<int>(static_cast<PixelNumber>(index) / kernel.out.height);
    const auto y = static_cast<int>(index - int64_t{n} * kernel.out.height);
    lanes.share(kernel.out.width, [&](int x) { kernel.make(n, x, y); });
  }
};

}  // namespace kinet::kernels::packets

/// Defines `run` for a packet kernel, with a block for each row. After its name come the bytes that it moves.
#define KINET_RUN_PACKETS(Kernel, ...)                                                               \
  void run(CudaStream& stream, const Kernel& args) {                                                 \
    launch_rows<block_size>(stream, {#Kernel, __VA_ARGS__}, packets::Rows<packets::Kernel>{{args}}); \
  }
