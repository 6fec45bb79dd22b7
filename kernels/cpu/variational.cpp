#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/variational.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/variational.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/packets-inl.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {
namespace packets {
#include <kinet/kernels/packets/sampling-inl.h>
#include <kinet/kernels/packets/variational-inl.h>
}  // namespace packets

void warp_smoothly(CpuStream& stream, const WarpSmoothly& args) { run_packets(stream, packets::WarpSmoothly{args}); }
void linearise_flow(CpuStream& stream, const LineariseFlow& args) { run_packets(stream, packets::LineariseFlow{args}); }
void relax_flow(CpuStream& stream, const RelaxFlow& args) { run_rows(stream, args, 16); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(WarpSmoothly, warp_smoothly)
KINET_DISPATCH(LineariseFlow, linearise_flow)
KINET_DISPATCH(RelaxFlow, relax_flow)

}  // namespace kinet::kernels
#endif
