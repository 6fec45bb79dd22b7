#pragma once

#include <kinet/core/host_device.h>
#include <kinet/core/shape.h>

#include <type_traits>

namespace kinet {

class CpuStream;
class CudaStream;

/// Declares that a kernel runs on both backends.
#define KINET_DECLARE_RUN(Kernel)                  \
  void run(CpuStream& stream, const Kernel& args); \
  void run(CudaStream& stream, const Kernel& args)

namespace kernels {

/// [N, H, W, C] with a distance between pixels, so that a channel slice needs no copy. Null if left out.
template <class T>
struct Pixels {
  T* data = nullptr;
  int batch = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  int64_t pitch = 0;

  KINET_HOST_DEVICE int64_t count() const { return int64_t{batch} * height * width; }
  KINET_HOST_DEVICE int64_t per_image() const { return int64_t{height} * width; }
  KINET_HOST_DEVICE T* at(int64_t pixel) const { return data + pixel * pitch; }
  KINET_HOST_DEVICE T* at(int64_t n, int64_t y, int64_t x) const { return at((n * height + y) * width + x); }
  KINET_HOST_DEVICE T& operator()(int64_t pixel, int64_t channel) const { return at(pixel)[channel]; }
  KINET_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  struct Place {
    int n, y, x;
  };
  KINET_HOST_DEVICE Place place(int64_t pixel) const {
    const int64_t row = pixel / width;
    const int64_t n = row / height;
    return {static_cast<int>(n), static_cast<int>(row - n * height), static_cast<int>(pixel - row * width)};
  }

  Pixels<const T> readable() const { return {data, batch, height, width, channels, pitch}; }
};

/// Any view. A stride of 0 repeats an element. Null if left out.
template <class T>
struct Strided {
  T* data = nullptr;
  Shape shape;
  Shape strides;
};

}  // namespace kernels
}  // namespace kinet
