#pragma once

#include <cuda_runtime.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/cuda/stream.h>

/// Unrolls the next loop, so that the arrays which it indexes stay in registers.
#ifdef __CUDACC__
#define KINET_UNROLL _Pragma("unroll")
#define KINET_NO_UNROLL _Pragma("unroll 1")
#else
#define KINET_UNROLL
#define KINET_NO_UNROLL
#endif

/// For a kernel's parameter that holds arrays. They can then be indexed without a copy on the stack.
#ifdef __CUDACC__
#define KINET_IN_PLACE const __grid_constant__
#else
#define KINET_IN_PLACE const
#endif

/// `__shared__ Type name[count]`, in a form whose size the emulator can count.
#ifdef __CUDACC__
#define KINET_SHARED(Type, name, count) __shared__ Type name[count]
#else
#define KINET_SHARED(Type, name, count) \
  static Type name[count];              \
  ::kinet::emulator::note_static_shared(name, sizeof(name))
#endif

namespace kinet {

constexpr int warp_size = 32;
/// Kernels run with this many threads a block, unless their `__launch_bounds__` say otherwise.
constexpr int block_size = 256;
/// The blocks that must fit on a multiprocessor. Left to itself, ptxas spills registers to fit more.
constexpr int resident_blocks = 2;
/// `resident_blocks` for a memory-bound kernel, which needs many loads in flight. It leaves 64 registers.
constexpr int streaming_blocks = 4;

/// A launch's geometry. Grids are capped, so kernels cover their work with `grid_stride_x` and `grid_stride_y`.
struct Grid {
  dim3 blocks;
  dim3 threads{block_size};
  size_t shared_bytes = 0;  ///< At most `GpuInfo::shared_bytes`, or 48 KiB if the kernel also has static ones.

  static Grid over(int64_t count) { return {.blocks = {capped(ceil_div<int64_t>(count, block_size))}}; }

  /// Threads run along `columns` first, so that a warp touches adjacent addresses. Each gets `rows_each` rows or more.
  static Grid over(int64_t columns, int64_t rows, int64_t rows_each = 1) {
    unsigned across = 1;
    while (across < columns && across < warp_size) across *= 2;
    const unsigned down = block_size / across;
    return {.blocks = {capped(ceil_div<int64_t>(columns, across)), capped(ceil_div<int64_t>(rows, down * rows_each))},
            .threads = {across, down}};
  }

  static unsigned capped(int64_t blocks) { return static_cast<unsigned>(lesser<int64_t>(blocks, 65535)); }
};

/// first, first + step, ... below end.
class StridedRange {
 public:
  __device__ StridedRange(int64_t first, int64_t step, int64_t end) : at_(first), step_(step), end_(end) {}

  __device__ StridedRange begin() const { return *this; }
  __device__ int64_t end() const { return end_; }
  __device__ int64_t operator*() const { return at_; }
  __device__ void operator++() { at_ += step_; }
  __device__ bool operator!=(int64_t end) const { return at_ < end; }

 private:
  int64_t at_;
  int64_t step_;
  int64_t end_;
};

__device__ inline StridedRange grid_stride_x(int64_t count) {
  return {int64_t{blockIdx.x} * blockDim.x + threadIdx.x, int64_t{gridDim.x} * blockDim.x, count};
}

__device__ inline StridedRange grid_stride_y(int64_t count) {
  return {int64_t{blockIdx.y} * blockDim.y + threadIdx.y, int64_t{gridDim.y} * blockDim.y, count};
}

/// The block's `Grid::shared_bytes` of shared memory.
template <class T>
__device__ T* dynamic_shared() {
#ifdef __CUDACC__
  extern __shared__ __align__(16) unsigned char memory[];
  return reinterpret_cast<T*>(memory);
#else
  return static_cast<T*>(emulator::dynamic_shared());
#endif
}

/// Tells the emulator of a 128-bit access, or with null of one that this lane sits out. It counts how they fall.
__device__ inline void note_access([[maybe_unused]] const void* address) {
#ifndef __CUDACC__
  if (emulator::counting_accesses) emulator::note_access(address);
#endif
}

/// `launch` without its checks: returns CUDA's status.
template <class... Parameters, class... Arguments>
cudaError_t try_launch(cudaStream_t stream, void (*kernel)(Parameters...), const Grid& grid,
                       const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "Before CUDA 12.1, that is all that a kernel can take.");
  cudaGetLastError();  // Drops an error that the application left behind. Faults of the device are sticky, and stay.
#ifdef __CUDACC__
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream>>>(arguments...);
#else
  emulator::launch(reinterpret_cast<const void*>(kernel), grid.blocks, grid.threads, grid.shared_bytes, stream,
                   [=] { kernel(arguments...); });
#endif
  return cudaGetLastError();
}

/// What a launch is called in errors and profiles, and the bytes of all that it reads and writes.
struct KernelCost {
  const char* name;
  int64_t bytes = 0;

  // NOLINTNEXTLINE(google-explicit-constructor): a name will do for a kernel that moves next to nothing.
  KernelCost(const char* called, int64_t moved = 0) : name(called), bytes(moved) {}
};

/// Enqueues `kernel` on the stream's device, whatever the thread's current one is. Skips an empty grid.
template <class... Parameters, class... Arguments>
void launch(CudaStream& stream, const KernelCost& cost, void (*kernel)(Parameters...), const Grid& grid,
            const Arguments&... arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return;
#ifndef __CUDACC__
  emulator::note_job(cost.name, cost.bytes, grid.blocks, grid.threads);
#endif
  const OnDevice on(stream.device());
  if (grid.shared_bytes > (48U << 10)) {  // If this fails, so does the launch.
    discard(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(stream.gpu().shared_bytes)));
  }
  stream.launched(cost.name, try_launch(stream.handle(), kernel, grid, arguments...), cost.bytes);
}

}  // namespace kinet
