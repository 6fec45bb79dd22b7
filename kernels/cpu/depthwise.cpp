#include <kinet/kernels/cpu/dispatch.h>
#include <kinet/kernels/depthwise.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/rows-inl.h>
#include <kinet/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

constexpr int run_length = 8;  // Pixels whose sums stay in registers.

// `Whole` says that the run and its channels are complete, so that only a tap's ends need a test.
template <bool Whole>
HWY_INLINE void convolve_run(const Depthwise& args, int n, int y, int left, int c) {
  const Pixels<const float>& x = args.x;
  const int channels = Whole ? lanes : x.channels - c;
  const int length = Whole ? run_length : std::min(run_length, x.width - left);
  const int half_height = args.weight.height / 2;
  Vector sums[run_length];
  for (Vector& sum : sums) sum = args.bias != nullptr ? load(args.bias + c, channels) : hn::Zero(Floats());
  for (int i = std::max(half_height - y, 0); i < std::min(args.weight.height, x.height + half_height - y); ++i) {
    const float* row = x.at(n, y + i - half_height, 0) + c;
    for (int j = 0, first = left - args.weight.width / 2; j < args.weight.width; ++j, ++first) {
      const Vector weight = load(args.tap(i, j) + c, channels);
      const auto add = [&](int m) HWY_ATTR {
        sums[m] = hn::MulAdd(weight, load(row + (first + m) * x.pitch, channels), sums[m]);
      };
      if (first >= 0 && first + run_length <= x.width) {
#pragma GCC unroll 8
        for (int m = 0; m < run_length; ++m) add(m);
      } else {
#pragma GCC unroll 8
        for (int m = 0; m < run_length; ++m) {
          if (first + m >= 0 && first + m < x.width) add(m);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int m = 0; m < run_length; ++m) {
    if (m >= length) continue;
    if (args.residual) sums[m] = hn::Add(sums[m], load(args.residual.at(n, y, left + m) + c, channels));
    store(sums[m], args.out.at(n, y, left + m) + c, channels);
  }
}

void depthwise(CpuStream& stream, const Depthwise& args) {
  for_rows(stream, args.x, args.x.channels, [&](int n, int y) HWY_ATTR {
    const Depthwise local = args;  // So that no store can change its fields.
    for (int left = 0; left < local.x.width; left += run_length) {
      for (int c = 0; c < local.x.channels; c += lanes) {
        const bool whole = left + run_length <= local.x.width && c + lanes <= local.x.channels;
        whole ? convolve_run<true>(local, n, y, left, c) : convolve_run<false>(local, n, y, left, c);
      }
    }
  });
}

void depthwise_transposed(CpuStream& stream, const DepthwiseTransposed& args) {
  run_rows(stream, args, grain_for(args.x.channels));
}
void depthwise_strided(CpuStream& stream, const DepthwiseStrided& args) {
  run_rows(stream, args, grain_for(16 * args.d_x.channels));
}
void depthwise_row_gradients(CpuStream& stream, const DepthwiseRowGradients& args) { run_rows(stream, args, 8); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Depthwise, depthwise)
KINET_DISPATCH(DepthwiseTransposed, depthwise_transposed)
KINET_DISPATCH(DepthwiseStrided, depthwise_strided)
KINET_DISPATCH(DepthwiseRowGradients, depthwise_row_gradients)

}  // namespace kinet::kernels
#endif
