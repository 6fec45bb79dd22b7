#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/interpolation.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/compose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/packets-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {
namespace packets {
// clang-format off
#include <kinet/kernels/packets/sampling-inl.h>
#include <kinet/kernels/packets/frame_pair-inl.h>
#include <kinet/kernels/packets/stillness-inl.h>
#include <kinet/kernels/packets/compose-inl.h>
// clang-format on
}  // namespace packets

void compose(CpuStream& stream, const ComposeFrame& args) { run_packets(stream, packets::ComposeFrame{args}); }
void compare_frames(CpuStream& stream, const CompareFrames& args) { run_packets(stream, packets::CompareFrames{args}); }
void check_flow(CpuStream& stream, const CheckFlow& args) { run_packets(stream, packets::CheckFlow{args}); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(ComposeFrame, compose)
KINET_DISPATCH(CheckFlow, check_flow)
KINET_DISPATCH(CompareFrames, compare_frames)

}  // namespace kinet::kernels
#endif
