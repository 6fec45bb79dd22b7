#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/interpolation/compose.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/compose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// The loop is not vectorised, but fused multiply-adds and rounding instructions save a quarter of its time.
void compose(CpuStream& stream, const ComposeFrame& args) {
  for_rows(stream, args.out, 200, [&](int /*image*/, int y) HWY_ATTR {
    const ComposeFrame local = args;  // So that no store can change its fields.
    for (int x = 0; x < local.out.width; ++x) local.make_pixel(x, y);
  });
}

void compare_frames(CpuStream& stream, const CompareFrames& args) {
  for_rows(stream, args.out, 100, [&](int /*image*/, int y) HWY_ATTR {
    const CompareFrames local = args;
    for (int x = 0; x < local.out.width; ++x) local.compare_pixel(x, y);
  });
}

void check_flow(CpuStream& stream, const CheckFlow& args) {
  for_rows(stream, args.out, 200, [&](int /*image*/, int y) HWY_ATTR {
    const CheckFlow local = args;
    for (int x = 0; x < local.out.width; ++x) local.check_square(x, y);
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(ComposeFrame, compose)
KINET_DISPATCH(CheckFlow, check_flow)
KINET_DISPATCH(CompareFrames, compare_frames)

}  // namespace kinet::kernels
#endif
