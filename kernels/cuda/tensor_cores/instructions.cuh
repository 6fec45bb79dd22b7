#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/core/base/error.h>

#include <kinet/core/cuda/launch.cuh>

// The instructions that tensor-core kernels are made of. tests/emulator/ has a model of each, written from the PTX
// manual. With g = lane / 4 and q = lane % 4, a warp holds the matrices of one product so:
//
//   a, 16 x 16     words 0 to 3 are (row g, columns 2q and 2q + 1), the same 8 rows down, 8 columns on, and both
//   b, 16 x 8      words 0 and 1 are (rows 2q and 2q + 1, column g), and the same 8 rows down
//   sums, 16 x 8   values 0 to 3 are (row g, columns 2q and 2q + 1), and the same 8 rows down

namespace kinet::kernels {

/// Tensor-core kernels run with four warps.
constexpr int tile_threads = 4 * warp_size;

/// Starts to copy the first `count` 16-bit elements of an aligned vec8 into shared memory, and zeros for the rest.
/// Before sm_80, it copies at once.
__device__ inline void copy_async(uint4* to, const uint16_t* from, int count) {
#ifndef __CUDACC__
  note_access(to);
  note_access(count > 0 ? from : nullptr);
  emulator::start_copy(to, from, 2 * count);
#elif __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(to))),
      "l"(from), "r"(2 * count));
#else
  *to = count == 8 ? *reinterpret_cast<const uint4*>(from) : uint4{};
#pragma unroll 1
  for (int i = 0; i < count % 8; ++i) reinterpret_cast<uint16_t*>(to)[i] = from[i];
#endif
}

/// Makes a group of the copies that this thread has started since the last.
__device__ inline void commit_copies() {
#ifndef __CUDACC__
  emulator::commit_copies();
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits until only this thread's last `Pending` groups may be under way.
template <int Pending>
__device__ void wait_for_copies() {
#ifndef __CUDACC__
  emulator::wait_for_copies(Pending);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// For each i, loads four 8 x 8 matrices from shared memory, whose rows lanes 0 to 31 name with `row(i)`. Word m gets
/// (row g, columns 2q and 2q + 1) of matrix m, or of its transpose.
template <bool Transposed, int Count, class Row>
__device__ void load_matrices(uint32_t (&words)[Count][4], const Row& row) {
  KINET_UNROLL
  for (int i = 0; i < Count; ++i) {
#ifdef __CUDACC__
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row(i)));
    uint32_t(&w)[4] = words[i];
    if constexpr (Transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "r"(address));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "r"(address));
    }
#else
    note_access(row(i));
    const uint4 own = *row(i);
    std::memcpy(words[i], &own, sizeof(own));
#endif
  }
#ifndef __CUDACC__
  emulator::deal_matrices(words, Count, Transposed);
#endif
}

#ifdef __CUDACC__
template <DType Type>
__device__ void multiply_tile(float (&s)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define KINET_MMA(type)                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "            \
      "{%8, %9}, {%0, %1, %2, %3};"                          \
      : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#if __CUDA_ARCH__ >= 800
  if constexpr (Type == DType::float16) KINET_MMA("f16");
  if constexpr (Type == DType::bfloat16) KINET_MMA("bf16");
#else  // sm_75 takes half the depth at a time. It has no bfloat16, which `with_half_type` refuses.
  for (int half = 0; half < 2 && Type == DType::float16; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
#undef KINET_MMA
}
#endif

/// sums[i][j] += a[i] times tile j of b. Each entry of `b` holds two tiles, side by side.
template <DType Type, int Rows, int Pairs>
__device__ void multiply_tiles(float (&sums)[Rows][2 * Pairs][4], const uint32_t (&a)[Rows][4],
                               const uint32_t (&b)[Pairs][4]) {
#ifdef __CUDACC__
  KINET_UNROLL
  for (int j = 0; j < 2 * Pairs; ++j) {
    KINET_UNROLL
    for (int i = 0; i < Rows; ++i) multiply_tile<Type>(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
  }
#else
  emulator::multiply_tiles({sums[0], a, b, Rows, Pairs, Type == DType::bfloat16});
#endif
}

/// Where vec8 `column` of `row` lies in a tile that is `Width` vec8s wide. The vec8s are shuffled within their row,
/// so that one column of eight adjacent rows covers all banks of shared memory, and so do four columns of two.
template <int Width>
__device__ int swizzled(int row, int column) {
  static_assert(Width % 4 == 0);
  return row * Width + (column ^ (Width % 8 == 0 ? row % 2 * 4 + row / 2 % 4 : row / 2 % 4));
}

__device__ inline const uint16_t* halves_of(const float* data) { return reinterpret_cast<const uint16_t*>(data); }

/// An aligned vec8 of 16-bit elements from global memory, or zeros.
__device__ inline uint4 read_vec8(const uint16_t* from, bool exists = true) {
  note_access(exists ? from : nullptr);
#ifdef __CUDACC__
  return exists ? __ldg(reinterpret_cast<const uint4*>(from)) : uint4{};
#else
  return exists ? *reinterpret_cast<const uint4*>(from) : uint4{};
#endif
}

/// Fused kernels never run before sm_80, and are compiled empty there.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool has_fused_kernels = false;
#else
constexpr bool has_fused_kernels = true;
#endif

/// Calls `body.template operator()<type>()`.
template <class Body>
void with_half_type(const CudaStream& stream, DType type, const Body& body) {
  if (type == DType::float16) return body.template operator()<DType::float16>();
  if (stream.precision() != Precision::bf16) require_bfloat16(stream.device());
  body.template operator()<DType::bfloat16>();
}

}  // namespace kinet::kernels
