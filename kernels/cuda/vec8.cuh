#pragma once

#include <kinet/kernels/cuda/divisor.cuh>
#include <kinet/kernels/cuda/elements.cuh>

// Streaming kernels give each thread a vec8: eight adjacent channels, which in 16 bits are one 128-bit access. A
// vec8 that is not aligned, or is cut short by the last channel, moves element by element.

namespace kinet::kernels {

KINET_HOST_DEVICE int vec8s_in(int channels) { return ceil_div(channels, vec8_size); }

struct Vec8 {
  float of[vec8_size];

  /// Element i is `value(i)`.
  template <class Value>
  __device__ static Vec8 from(const Value& value) {
    Vec8 result;
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) result.of[i] = value(i);
    return result;
  }
  __device__ float operator[](int i) const { return of[i]; }
  __device__ Vec8 operator+(const Vec8& other) const {
    return from([&](int i) { return of[i] + other[i]; });
  }
};

/// A vec8 as it lies in memory. A thread waits for a load only when it converts it, so a kernel fetches all that it
/// can before it widens any.
struct RawVec8 {
  uint32_t words[vec8_size];

  __device__ Vec8 widen(DType type) const {
    if (type == DType::float32) return Vec8::from([&](int i) { return same_bits<float>(words[i]); });
    return type == DType::float16 ? widen_pairs(DType::float16) : widen_pairs(DType::bfloat16);
  }

 private:
  __device__ Vec8 widen_pairs(DType type) const {
    return Vec8::from([&](int i) {
      const float2 pair = widen_pair(words[i / 2], type);
      return i % 2 == 0 ? pair.x : pair.y;
    });
  }
};

// The same for a whole vec8 of 16-bit elements.

__device__ inline Vec8 widen_vec8(const uint4& words, DType type) {
  return RawVec8{{words.x, words.y, words.z, words.w}}.widen(type);
}
__device__ inline uint4 round_vec8(const Vec8& v, DType type) {
  return {round_pair(v[0], v[1], type), round_pair(v[2], v[3], type), round_pair(v[4], v[5], type),
          round_pair(v[6], v[7], type)};
}

/// The first `count` elements, or eight if there are more, and then zeros. With `Aligned`, the caller knows that the
/// address is.
template <bool Aligned = false, class T>
__device__ RawVec8 fetch(ElementPointer<T> from, int count) {
  RawVec8 raw{};
  const auto take = [&](int part) {
    const uint4 words = reinterpret_cast<const uint4*>(from.address)[part];
    raw.words[4 * part] = words.x;
    raw.words[4 * part + 1] = words.y;
    raw.words[4 * part + 2] = words.z;
    raw.words[4 * part + 3] = words.w;
  };
  if (count >= vec8_size && (Aligned || is_aligned(from.address))) {
    if (from.type != DType::float32) note_access(from.address);
    take(0);
    if (from.type == DType::float32) take(1);
  } else if (from.type == DType::float32) {
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) raw.words[i] = i < count ? same_bits<uint32_t>(from.address[i]) : 0;
  } else {
    const auto* halves = reinterpret_cast<const uint16_t*>(from.address);
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) raw.words[i / 2] |= (i < count ? uint32_t{halves[i]} : 0) << i % 2 * 16;
  }
  return raw;
}

template <class T>
__device__ Vec8 load(ElementPointer<T> from, int count) {
  return fetch(from, count).widen(from.type);
}
__device__ inline Vec8 load(const float* from, int count) { return load(ElementPointer<const float>{from}, count); }

__device__ inline void store(const Vec8& values, ElementPointer<float> to, int count) {
  const bool whole = count >= vec8_size && is_aligned(to.address);
  if (to.type == DType::float32) {
    auto* parts = reinterpret_cast<float4*>(to.address);
    if (whole) {
      parts[0] = {values[0], values[1], values[2], values[3]};
      parts[1] = {values[4], values[5], values[6], values[7]};
      return;
    }
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) {
      if (i < count) to.address[i] = values[i];
    }
    return;
  }
  uint32_t pairs[vec8_size / 2];
  KINET_UNROLL
  for (int i = 0; i < vec8_size / 2; ++i) pairs[i] = round_pair(values[2 * i], values[2 * i + 1], to.type);
  if (whole) {
    note_access(to.address);
    *reinterpret_cast<uint4*>(to.address) = {pairs[0], pairs[1], pairs[2], pairs[3]};
    return;
  }
  KINET_UNROLL
  for (int i = 0; i < vec8_size; ++i) {
    if (i < count) reinterpret_cast<uint16_t*>(to.address)[i] = static_cast<uint16_t>(pairs[i / 2] >> i % 2 * 16);
  }
}

/// Adds the first `count` values. From sm_90 and CUDA 12.1 on, one atomic can add two or four.
__device__ inline void add_atomically(float2 values, float* to, int count) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if (count >= 2 && reinterpret_cast<uintptr_t>(to) % sizeof(float2) == 0) {
    atomicAdd(reinterpret_cast<float2*>(to), values);
    return;
  }
#endif
  atomicAdd(to, values.x);
  if (count >= 2) atomicAdd(to + 1, values.y);
}
__device__ inline void add_atomically(const Vec8& values, float* to, int count) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if (count >= vec8_size && is_aligned(to)) {
    atomicAdd(reinterpret_cast<float4*>(to), float4{values[0], values[1], values[2], values[3]});
    atomicAdd(reinterpret_cast<float4*>(to) + 1, float4{values[4], values[5], values[6], values[7]});
    return;
  }
#endif
  KINET_UNROLL
  for (int i = 0; i < vec8_size; ++i) {
    if (i < count) atomicAdd(to + i, values[i]);
  }
}

// The same for the vec8 of a pixel that starts at channel c. A view that is left out reads as zeros.

template <class T>
__device__ RawVec8 fetch(const Activations<T>& view, int64_t pixel, int c) {
  return view ? fetch(elements(view).at(pixel) + c, view.channels - c) : RawVec8{};
}
template <class T>
__device__ Vec8 load(const Activations<T>& view, int64_t pixel, int c) {
  return fetch(view, pixel, c).widen(view.type);
}
__device__ inline void store(const Vec8& values, const Activations<float>& view, int64_t pixel, int c) {
  store(values, elements(view).at(pixel) + c, view.channels - c);
}
/// Adds to a gradient, or is its first writer.
__device__ inline void add(const Vec8& values, const Activations<float>& view, int64_t pixel, int c) {
  store(view.fresh ? values : values + load(view, pixel, c), view, pixel, c);
}

/// Deals out the vec8s of an image to a one-dimensional grid.
class Vec8Grid {
 public:
  template <class T>
  explicit Vec8Grid(const Pixels<T>& image)
      : place(image), count_(image.count() * vec8s_in(image.channels)), vec8s_(vec8s_in(image.channels)) {}

  Grid grid() const { return Grid::over(count_); }

  /// Calls `body(pixel, c)` for this thread's vec8s.
  template <class Body>
  __device__ void for_each(const Body& body) const {
    for (int64_t pixel : grid_stride_x(count_)) {
      const int c = vec8_size * static_cast<int>(vec8s_.split(pixel));
      body(pixel, c);
    }
  }

  Places place;

 private:
  int64_t count_;
  Divisor vec8s_;
};

// For sums over pixels, a thread keeps to one vec8: threadIdx.x picks that, and threadIdx.y the pixels.

/// A grid whose blocks are few enough that their sums can meet by atomics.
inline Grid column_grid(int channels, int64_t pixels, int most_blocks = 1024) {
  Grid grid = Grid::over(vec8s_in(channels), pixels, 2);
  grid.blocks.y = lesser<unsigned>(grid.blocks.y, most_blocks);
  return grid;
}

/// This thread's first channels. All threads of a block get equally many, so some may lie beyond the last.
template <class Body>
__device__ void for_columns(int channels, const Body& body) {
  for (const int64_t vec8 : grid_stride_x(round_up<unsigned>(vec8s_in(channels), blockDim.x)))
    body(vec8_size * static_cast<int>(vec8));
}

/// Adds up `sums` over the rows of the block, and calls `finish(channel, total)` once for each channel. Every thread
/// must call it, with the `c` that `for_columns` gave it.
template <class Finish>
__device__ void finish_columns(const Vec8& sums, int c, int channels, const Finish& finish) {
  KINET_SHARED(float, rows, block_size* vec8_size);
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  KINET_UNROLL
  for (int i = 0; i < vec8_size; ++i) rows[thread * vec8_size + i] = sums[i];
  __syncthreads();
  const unsigned width = blockDim.x * vec8_size;
  const auto channel = static_cast<int>(c - threadIdx.x * vec8_size + thread);
  if (thread < width && channel < channels) {
    float total = 0;
    for (unsigned row = 0; row < blockDim.y; ++row) total += rows[row * width + thread];
    finish(channel, total);
  }
  __syncthreads();  // The next call overwrites `rows`.
}

}  // namespace kinet::kernels
