#include <kinet/kernels/working_copy.h>

#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

// A thread makes one vec8.
__device__ void pack_filters(const WorkingCopy& copy, int64_t index) {
  if (index >= copy.packed.vec8s()) return;
  const PackedFilters::Origin from = copy.packed.origin_of(static_cast<uint32_t>(index));
  const bool transposed = copy.packed.down.transposed;
  const int64_t row = int64_t{copy.taps} * copy.pitch;
  const int64_t first =
      (transposed ? from.input : from.output) * row + from.tap * copy.pitch + (transposed ? from.output : from.input);
  const Vec8 values = Vec8::from(
      [&](int i) { return i < from.count ? in_global_memory(copy.source)[first + i * (transposed ? row : 1)] : 0; });
  in_global_memory(reinterpret_cast<uint4*>(copy.data))[index] = round_vec8(values, copy.type);
}

__global__ void __launch_bounds__(block_size, resident_blocks) refresh_copies_kernel(RefreshCopies args) {
  int low = 0;
  for (int high = args.count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (args.list[middle].first_piece <= blockIdx.x ? low : high) = middle;
  }
  const WorkingCopy copy = args.list != nullptr ? args.list[low] : args.single;
  const int64_t first = (blockIdx.x - copy.first_piece) * WorkingCopy::piece;
  static_assert(WorkingCopy::piece == block_size * vec8_size);
  if (copy.packed.taps > 0) return pack_filters(copy, first / vec8_size + threadIdx.x);
  const ElementPointer<float> to{copy.data, copy.type};
  for (int64_t i = first + threadIdx.x; i < lesser(first + WorkingCopy::piece, copy.count()); i += block_size) {
    const int64_t line = i / copy.columns;
    const int64_t column = i - line * copy.columns;
    to[line * copy.pitch + column] = copy.value(line / copy.taps, line % copy.taps, column);
  }
}

}  // namespace

void run(CudaStream& stream, const RefreshCopies& args) {
  launch(stream, {"refresh_copies", args.bytes}, refresh_copies_kernel, Grid{dim3(args.pieces)}, args);
}

}  // namespace kinet::kernels
