#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/frames.h>
#include <kinet/kernels/pixels.h>
#include <kinet/kernels/planes.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/pixels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// `run_rows`, where the compiler is told if the kernel's `Image` is dense RGB. It can then vectorise the loops.
template <auto Image, class Kernel>
void run_rgb_rows(CpuStream& stream, const Kernel& kernel) {
  if ((kernel.*Image).pitch != 3 || (kernel.*Image).channels != 3) return run_rows(stream, kernel, 16);
  stream.for_ranges(
      kernel.rows(), 16, [&](int64_t begin, int64_t end) HWY_ATTR __attribute__((flatten)) {
        Kernel local = kernel;
        (local.*Image).pitch = (local.*Image).channels = 3;
        for (int64_t row = begin; row < end; ++row) local.row(row, VectorLanes());
      });
}

void unpack_pixels(CpuStream& stream, const UnpackPixels& args) { run_rgb_rows<&UnpackPixels::out>(stream, args); }
void pack_pixels(CpuStream& stream, const PackPixels& args) { run_rgb_rows<&PackPixels::x>(stream, args); }
void unpack_planes(CpuStream& stream, const UnpackPlanes& args) { run_rgb_rows<&UnpackPlanes::out>(stream, args); }
void pack_planes(CpuStream& stream, const PackPlanes& args) { run_rgb_rows<&PackPlanes::x>(stream, args); }
void count_fast_pixels(CpuStream& stream, const CountFastPixels& args) { run_rows(stream, args, 16); }
void fit_frame(CpuStream& stream, const FitFrame& args) { run_rows(stream, args, 16); }

// The rows of a band of squares are added first, since they lie on end.
void shrink(CpuStream& stream, const Shrink& args) {
  const Pixels<const float>& x = args.x;
  if (x.channels == 4) return run_rows(stream, args, int64_t{16} * args.out.width);
  const int64_t length = (x.width - 1) * x.pitch + 3;
  const Scratch<float> scratch(stream.pool(), length * stream.threads().threads());
  stream.threads().run(args.out.height, [&](int64_t y, int worker) HWY_ATTR {
    float* columns = scratch.data() + worker * length;
    const int factor = args.factor;
    const int height = std::min(factor, x.height - static_cast<int>(y) * factor);
    std::copy_n(x.at(0, y * factor, 0), length, columns);
    for (int row = 1; row < height; ++row) {
      const float* from = x.at(0, y * factor + row, 0);
      KINET_SIMD()
      for (int64_t i = 0; i < length; ++i) columns[i] += from[i];
    }
    float* to = args.out.at(0, y, 0);
    for (int left = 0; left < x.width; left += factor, to += args.out.pitch) {
      const int width = std::min(factor, x.width - left);
      float sums[3] = {};
      for (const float *column = columns + left * x.pitch, *end = column + width * x.pitch; column != end;
           column += x.pitch) {
        for (int c = 0; c < 3; ++c) sums[c] += column[c];
      }
      for (int c = 0; c < 3; ++c) to[c] = sums[c] / static_cast<float>(height * width);
    }
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(UnpackPixels, unpack_pixels)
KINET_DISPATCH(PackPixels, pack_pixels)
KINET_DISPATCH(UnpackPlanes, unpack_planes)
KINET_DISPATCH(PackPlanes, pack_planes)
KINET_DISPATCH(Shrink, shrink)
KINET_DISPATCH(CountFastPixels, count_fast_pixels)
KINET_DISPATCH(FitFrame, fit_frame)

}  // namespace kinet::kernels
#endif
