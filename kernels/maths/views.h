#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/base/shape.h>

#include <type_traits>

namespace kinet {

class CpuStream;
class CudaStream;

/// Declares that a kernel runs on both backends.
#define KINET_DECLARE_RUN(Kernel)                  \
  void run(CpuStream& stream, const Kernel& args); \
  void run(CudaStream& stream, const Kernel& args)

/// Declares a kernel that only a GPU has. Its op is composed of others on the CPU.
#define KINET_DECLARE_FUSED(Kernel)                 \
  void run(CudaStream& stream, const Kernel& args); \
  inline void run(CpuStream& /*stream*/, const Kernel& /*args*/) { fail("the CPU has no kernel " #Kernel); }

namespace kernels {

/// For dividing the number of a pixel. A GPU's 64-bit division is a call, so its row kernels take under 2^32 rows.
#ifdef __CUDA_ARCH__
using PixelNumber = uint32_t;
#else
using PixelNumber = int64_t;
#endif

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
    const int64_t row = static_cast<PixelNumber>(pixel) / width;
    const int64_t n = static_cast<PixelNumber>(row) / height;
    return {static_cast<int>(n), static_cast<int>(row - n * height), static_cast<int>(pixel - row * width)};
  }

  Pixels<const T> readable() const { return {data, batch, height, width, channels, pitch}; }
  int64_t bytes() const { return data != nullptr ? count() * channels * static_cast<int64_t>(sizeof(T)) : 0; }
};

/// `Pixels` whose elements are float32, float16 or bfloat16, and which a kernel sees as float32. The CPU only ever gets
/// float32, and so uses it as its base class. Device code goes through kernels/cuda/elements.cuh.
template <class T>
struct Activations : Pixels<T> {
  DType type = DType::float32;
  /// For a gradient on a GPU: it holds nothing yet, so adding to an element overwrites it.
  bool fresh = false;

  // These take the elements for float32. They hide the base's so that nvcc refuses them in device code.
  T* at(int64_t pixel) const { return Pixels<T>::at(pixel); }
  T* at(int64_t n, int64_t y, int64_t x) const { return Pixels<T>::at(n, y, x); }
  T& operator()(int64_t pixel, int64_t channel) const { return at(pixel)[channel]; }

  Activations<const T> readable() const { return {Pixels<T>::readable(), type}; }
  int64_t bytes() const { return this->data != nullptr ? this->count() * this->channels * size_of(type) : 0; }
  /// What adding to every element reads and writes.
  int64_t bytes_to_add() const { return (fresh ? 1 : 2) * bytes(); }
};

/// Any view. A stride of 0 repeats an element. Null if left out.
template <class T>
struct Strided {
  T* data = nullptr;
  Shape shape;
  Shape strides;
  DType type = DType::float32;  ///< As in `Activations`.

  /// Repeats count once.
  int64_t bytes() const {
    int64_t total = data != nullptr ? size_of(type) : 0;
    for (int axis = 0; axis < shape.rank(); ++axis) total *= strides[axis] != 0 ? shape[axis] : 1;
    return total;
  }
};

/// The address `elements` of `type` after `data`.
template <class T>
KINET_HOST_DEVICE T* advance(T* data, DType type, int64_t elements) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data) + elements * (type == DType::float32 ? 4 : 2));
}

/// Where the compiler loses track of a pointer's memory, as it does for sm_120, it makes slower, generic accesses.
template <class T>
KINET_HOST_DEVICE T* in_global_memory(T* address) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

/// The channels that make a 128-bit access in 16 bits.
constexpr int vec8_size = 8;

KINET_HOST_DEVICE bool is_aligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 16 == 0; }

/// Whether every pixel starts at a multiple of 128 bits.
template <class T>
bool is_vec8_aligned(const Activations<T>& image) {
  return is_aligned(image.data) && (image.pitch % vec8_size == 0 || image.count() == 1);
}

/// The sizes of some views together.
template <class... Views>
int64_t bytes_of(const Views&... views) {
  return (views.bytes() + ...);
}

}  // namespace kernels
}  // namespace kinet
