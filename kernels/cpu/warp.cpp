#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/warp.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/warp.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void warp(CpuStream& stream, const Warp& args) {
  with_channels(args.out.channels, [&](auto channels) HWY_ATTR {
    for_rows(stream, args.out, 8 + channels, [&](int n, int y) HWY_ATTR {
      const Warp local = args;  // So that no store can change its fields.
      for (int x = 0; x < local.out.width; ++x) {
        const auto source = warp_source<Pixels<const float>>(local.image, local.flow, n, y, x);
        float* out = local.out.at(n, y, x);
        each_channel(channels, [&](int c) KINET_VECTOR_BODY { out[c] = source.value(c); });
      }
    });
  });
}

void scatter(const WarpBackward& args, int n, int begin, int end) {
  for (int y = 0; y < args.d_out.height; ++y) {
    for (int x = 0; x < args.d_out.width; ++x) {
      const float* d_out = args.d_out.at(n, y, x);
      warp_source(args.d_image, args.flow, n, y, x).for_each([&](float* d_image, float weight) HWY_ATTR {
        KINET_SIMD()
        for (int c = begin; c < end; ++c) d_image[c] += weight * d_out[c];
      });
    }
  }
}

HWY_INLINE void add_flow_gradient(const WarpBackward& args, int n, int y, int x) {
  const auto source = warp_source<Pixels<const float>>(args.image, args.flow, n, y, x);
  const float* d_out = args.d_out.at(n, y, x);
  float along_x = 0;
  float along_y = 0;
  KINET_SIMD(reduction(+ : along_x, along_y))
  for (int c = 0; c < args.image.channels; ++c) {
    along_x += d_out[c] * source.slope_x(c);
    along_y += d_out[c] * source.slope_y(c);
  }
  float* d_flow = args.d_flow.at(n, y, x);
  if (source.x.inside) d_flow[0] += along_x;
  if (source.y.inside) d_flow[1] += along_y;
}

void warp_backward(CpuStream& stream, const WarpBackward& args) {
  const int channels = args.d_out.channels;
  if (args.d_flow) {
    for_rows(stream, args.d_out, 8 + channels, [&](int n, int y) HWY_ATTR {
      for (int x = 0; x < args.d_out.width; ++x) add_flow_gradient(args, n, y, x);
    });
  }
  if (!args.d_image) return;
  for_channel_groups(stream, args.d_out.batch, channels,
                     [&](int64_t n, int begin, int end) { scatter(args, static_cast<int>(n), begin, end); });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Warp, warp)
KINET_DISPATCH(WarpBackward, warp_backward)

}  // namespace kinet::kernels
#endif
