#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/resample.h>
#include <kinet/kernels/resize.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/resize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void resize(CpuStream& stream, const Resize& args) {
  std::vector<Between> columns;
  columns.reserve(args.out.width);
  for (int x = 0; x < args.out.width; ++x) columns.push_back(args.columns.source(x, args.x.width));
  with_channels(args.out.channels, [&](auto channels) HWY_ATTR {
    for_rows(stream, args.out, 8 + channels, [&](int n, int y) HWY_ATTR {
      const Pixels<const float> image = args.x;  // Copies, so that no store can change them.
      const float gain = args.gain;
      const Between rows = args.rows.source(y, image.height);
      float* out = args.out.at(n, y, 0);
      for (const Between& column : columns) {
        const auto source = corners_of(image, n, rows, column);
        each_channel(channels, [&](int c) KINET_VECTOR_BODY { out[c] = gain * source.value(c); });
        out += args.out.pitch;
      }
      for (int x = 0; args.residual && x < args.out.width; ++x) {
        const float* added = args.residual.at(n, y, x);
        out = args.out.at(n, y, x);
        each_channel(channels, [&](int c) KINET_VECTOR_BODY { out[c] += added[c]; });
      }
    });
  });
}

// Each row of the input first gathers the rows that read it, and then spreads that sum along itself.
void resize_backward(CpuStream& stream, const ResizeBackward& args) {
  const Pixels<const float>& d_out = args.d_out;
  const int64_t size = int64_t{d_out.width} * d_out.channels;
  const Scratch<float> scratch(stream.pool(), size * stream.threads().threads());
  const bool dense = d_out.pitch == d_out.channels;
  stream.threads().run(int64_t{args.d_x.batch} * args.d_x.height, [&](int64_t task, int worker) HWY_ATTR {
    const int64_t n = task / args.d_x.height;
    const auto y = static_cast<int>(task % args.d_x.height);
    float* sums = scratch.data() + worker * size;
    std::fill_n(sums, size, 0.0F);
    const auto add = [](float* to, float weight, const float* from, int64_t count) KINET_VECTOR_BODY {
      KINET_SIMD()
      for (int64_t i = 0; i < (weight != 0 ? count : 0); ++i) to[i] += weight * from[i];
    };
    const auto readers = args.rows.readers(y, args.d_x.height, d_out.height);
    for (int row = readers.begin; row < readers.end; ++row) {
      const float weight = args.gain * args.rows.weight(row, y, args.d_x.height);
      for (int64_t x = 0; x < (dense ? 1 : d_out.width); ++x)
        add(sums + x * d_out.channels, weight, d_out.at(n, row, x), dense ? size : d_out.channels);
    }
    for (int x = 0; x < d_out.width; ++x, sums += d_out.channels) {
      const Between at = args.columns.source(x, args.d_x.width);
      add(args.d_x.at(n, y, at.low), 1 - at.fraction, sums, d_out.channels);
      add(args.d_x.at(n, y, at.high), at.fraction, sums, d_out.channels);
    }
  });
}

void filter_band(CpuStream& stream, const FilterBand& args) { run_rows(stream, args, 256); }
void resample(CpuStream& stream, const Resample& args) { run_rows(stream, args, 1 + 16384 / args.out.channels); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Resize, resize)
KINET_DISPATCH(ResizeBackward, resize_backward)
KINET_DISPATCH(FilterBand, filter_band)
KINET_DISPATCH(Resample, resample)

}  // namespace kinet::kernels
#endif
