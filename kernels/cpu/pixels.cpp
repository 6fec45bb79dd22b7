#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/cpu/support/lanes.h>
#include <kinet/kernels/frames.h>
#include <kinet/kernels/pixels.h>
#include <kinet/kernels/planes.h>

// Interleaved samples gain little from wider vectors, so these are built for the plainest processor alone.
namespace kinet::kernels {
namespace {

template <class Kernel>
void run_each_row(CpuStream& stream, const Kernel& kernel, int64_t grain = 16) {
  stream.for_ranges(
      kernel.rows(), grain, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
        const Kernel local = kernel;  // So that no store can change its fields.
        for (int64_t row = begin; row < end; ++row) local.row(row, VectorLanes());
      });
}

}  // namespace

void run(CpuStream& stream, const UnpackPixels& args) { run_each_row(stream, args); }
void run(CpuStream& stream, const PackPixels& args) { run_each_row(stream, args); }
void run(CpuStream& stream, const UnpackPlanes& args) { run_each_row(stream, args); }
void run(CpuStream& stream, const PackPlanes& args) { run_each_row(stream, args); }
void run(CpuStream& stream, const Shrink& args) { run_each_row(stream, args, int64_t{16} * args.out.width); }
void run(CpuStream& stream, const CountFastPixels& args) { run_each_row(stream, args); }
void run(CpuStream& stream, const FitFrame& args) { run_each_row(stream, args); }

}  // namespace kinet::kernels
