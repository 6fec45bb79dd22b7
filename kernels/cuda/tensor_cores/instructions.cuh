#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/core/base/error.h>

#include <kinet/kernels/cuda/elements.cuh>

// The instructions that tensor-core kernels are made of. tests/emulator/ has a model of each, written from the PTX
// manual. With g = lane / 4 and q = lane % 4, a warp holds the matrices of one product so:
//
//   a, 16 x 16     words 0 to 3 are (row g, columns 2q and 2q + 1), the same 8 rows down, 8 columns on, and both
//   b, 16 x 8      words 0 and 1 are (rows 2q and 2q + 1, column g), and the same 8 rows down
//   sums, 16 x 8   values 0 to 3 are (row g, columns 2q and 2q + 1), and the same 8 rows down

namespace kinet::kernels {

/// Tensor-core kernels run with four warps.
constexpr int tile_threads = 4 * warp_size;

/// The address of a vec8 in shared memory. On a GPU it is the number that instructions take, so that constant
/// distances cost nothing.
class SharedVec8 {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a pointer.
  __device__ SharedVec8(const uint4* pointer)
#ifdef __CUDACC__
      : address(static_cast<unsigned>(__cvta_generic_to_shared(pointer))) {
  }
  unsigned address;
#else
      : address(reinterpret_cast<uintptr_t>(pointer)) {
  }
  uint4* pointer() const { return reinterpret_cast<uint4*>(address); }  // NOLINT(performance-no-int-to-ptr)
  uintptr_t address;
#endif

  __device__ SharedVec8 operator+(int vec8s) const {
    SharedVec8 moved = *this;
    moved.address += vec8s * int{sizeof(uint4)};
    return moved;
  }
};

/// The value itself, which then stays in a register. The compiler would rather work out anew, in each round of a loop,
/// what depends only on the thread's number. All lanes must call it together.
__device__ inline int kept(int value) {
#ifdef __CUDACC__
  return __shfl_sync(0xFFFFFFFFU, value, static_cast<int>(threadIdx.x));
#else
  return value;
#endif
}

/// One instruction. Left alone, the compiler widens `a` ahead of a loop, and then multiplies in 64 bits.
__device__ inline uint64_t wide_product(unsigned a, unsigned b) {
#ifdef __CUDACC__
  asm volatile("" : "+r"(a));
#endif
  return uint64_t{a} * b;
}

__device__ inline void store_shared(SharedVec8 to, const uint4& words) {
#ifdef __CUDACC__
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to.address), "r"(words.x), "r"(words.y), "r"(words.z),
               "r"(words.w));
#else
  note_access(to.pointer());
  *to.pointer() = words;
#endif
}

__device__ inline void clear_element(SharedVec8 vec8, int element) {
#ifdef __CUDACC__
  asm volatile("st.shared.b16 [%0], 0;" ::"r"(vec8.address + 2 * element));
#else
  reinterpret_cast<uint16_t*>(vec8.pointer())[element] = 0;
#endif
}

/// Starts to copy the first `count` 16-bit elements of an aligned vec8 into shared memory, and zeros for the rest.
/// Before sm_80, it copies at once.
__device__ inline void copy_async(SharedVec8 to, const void* from, int count) {
#ifndef __CUDACC__
  note_access(to.pointer());
  note_access(count > 0 ? from : nullptr);
  emulator::start_copy(to.pointer(), from, 2 * count);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to.address), "l"(from), "r"(2 * count));
#else
  store_shared(to, count == 8 ? __ldg(static_cast<const uint4*>(from)) : uint4{});
#pragma unroll 1
  for (int i = 0; i < count % 8; ++i)
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(to.address + 2 * i),
                 "h"(__ldg(static_cast<const uint16_t*>(from) + i)));
#endif
}

/// If `wanted`: `copy_async` for a whole vec8 if that `exists`, and otherwise for none of it. A count that is not a
/// constant would cost six more instructions.
__device__ inline void copy_or_clear(SharedVec8 to, uintptr_t from, bool exists, bool wanted) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "{.reg .pred absent, wanted; setp.eq.b32 absent, %2, 0; setp.ne.b32 wanted, %3, 0;"
      "@wanted cp.async.ca.shared.global [%0], [%1], 16, absent;}" ::"r"(to.address),
      "l"(from), "r"(int{exists}), "r"(int{wanted}));
#else
  if (wanted)
    return copy_async(to, reinterpret_cast<const void*>(from), exists ? 8 : 0);  // NOLINT(performance-no-int-to-ptr)
  note_access(nullptr);
  note_access(nullptr);
#endif
}

/// `copy_async` for a whole vec8 that this block reads only once, so it passes the L1 cache by.
__device__ inline void copy_once(SharedVec8 to, const uint4* from) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to.address), "l"(from));
#else
  copy_async(to, from, 8);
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

/// Calls `use(stage)` for each step, while the copies of the next `Stages - 1` are under way. `fill(stage, step)`
/// starts them, and returns a number that `mend(stage, number)` gets when this thread's own have arrived. The stages
/// lie at the start of shared memory.
template <int Stages, int StageVec8s, class Fill, class Mend, class Use>
__device__ void run_pipeline(int steps, const Fill& fill, const Mend& mend, const Use& use) {
  const SharedVec8 first = dynamic_shared<uint4>();
  int notes[Stages - 1] = {};
  const auto start = [&](SharedVec8 stage, int step) {
    KINET_UNROLL
    for (int i = 0; i < Stages - 2; ++i) notes[i] = notes[i + 1];
    if (step < steps) notes[Stages - 2] = fill(stage, step);
    commit_copies();
  };
  KINET_NO_UNROLL
  for (int step = 0; step < Stages - 1; ++step) start(first + step * StageVec8s, step);
  const SharedVec8 last = first + (Stages - 1) * StageVec8s;
  SharedVec8 now = first;
  SharedVec8 ahead = last;
  KINET_NO_UNROLL
  for (int filled = Stages - 1; filled < steps + Stages - 1; ++filled) {
    wait_for_copies<Stages - 2>();
    mend(now, notes[0]);
    __syncthreads();  // This step has arrived, and the stage of the one before is free.
    start(ahead, filled);
    use(now);
    const SharedVec8 next = Stages == 2 ? ahead : now.address == last.address ? first : now + StageVec8s;
    ahead = now;
    now = next;
  }
}

/// For each i, loads four 8 x 8 matrices from shared memory, whose rows lanes 0 to 31 name with `row(i)`. Word m gets
/// (row g, columns 2q and 2q + 1) of matrix m, or of its transpose.
template <bool Transposed, int Count, class Row>
__device__ void load_matrices(uint32_t (&words)[Count][4], const Row& row) {
  KINET_UNROLL
  for (int i = 0; i < Count; ++i) {
#ifdef __CUDACC__
    const unsigned address = SharedVec8(row(i)).address;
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
    note_access(SharedVec8(row(i)).pointer());
    std::memcpy(words[i], SharedVec8(row(i)).pointer(), sizeof(uint4));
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

/// The same with sums in fp16, two to a word.
template <DType Type, int Rows, int Pairs>
__device__ void multiply_tiles(uint32_t (&sums)[Rows][2 * Pairs][2], const uint32_t (&a)[Rows][4],
                               const uint32_t (&b)[Pairs][4]) {
  static_assert(Type == DType::float16);
#ifdef __CUDACC__
  KINET_UNROLL
  for (int k = 0; k < 2 * Pairs * Rows; ++k) {
    uint32_t(&s)[2] = sums[k % Rows][k / Rows];
    const uint32_t* left = a[k % Rows];
    const uint32_t* right = b[k / Rows / 2] + k / Rows % 2 * 2;
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
        : "+r"(s[0]), "+r"(s[1])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#else
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
          : "+r"(s[0]), "+r"(s[1])
          : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(right[half]));
    }
#endif
  }
#else
  uint16_t halves[Rows * Pairs * 8];
  float wide[Rows * Pairs * 2][4];
  std::memcpy(halves, sums, sizeof(halves));
  for (int k = 0; k < Rows * Pairs * 8; ++k) wide[k / 4][k % 4] = detail::from_float16(halves[k]);
  emulator::multiply_tiles({wide, a, b, Rows, Pairs, false, true});
  for (int k = 0; k < Rows * Pairs * 8; ++k) halves[k] = detail::to_float16(wide[k / 4][k % 4]);
  std::memcpy(sums, halves, sizeof(halves));
#endif
}

__device__ inline uint32_t word_of(const uint4& words, int i) {
  return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

__device__ inline uint32_t word_of(uint32_t word, int /*i*/) { return word; }

/// a b + c for each 16-bit element, rounded once. It needs sm_80.
template <DType Type>
__device__ uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  if constexpr (Type == DType::float16) asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  if constexpr (Type == DType::bfloat16) asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
#else
  const float2 terms[] = {widen_pair(a, Type), widen_pair(b, Type), widen_pair(c, Type)};
  return round_pair(terms[0].x * terms[1].x + terms[2].x, terms[0].y * terms[1].y + terms[2].y, Type);
#endif
}
template <DType Type>
__device__ uint4 multiply_add(const uint4& a, const uint4& b, const uint4& c) {
  return {multiply_add<Type>(a.x, b.x, c.x), multiply_add<Type>(a.y, b.y, c.y), multiply_add<Type>(a.z, b.z, c.z),
          multiply_add<Type>(a.w, b.w, c.w)};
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
