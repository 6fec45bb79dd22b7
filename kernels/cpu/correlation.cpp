#include <kinet/kernels/correlation.h>
#include <kinet/kernels/cpu/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/correlation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void window_products(CpuStream& stream, const WindowProducts& args) { run_rows(stream, args, 32); }
void window_products_backward(CpuStream& stream, const WindowProductsBackward& args) {
  run_rows(stream, args, args.a.per_image());
}
void pick_products(CpuStream& stream, const PickProducts& args) { run_rows(stream, args, 128); }
void blend_window(CpuStream& stream, const BlendWindow& args) { run_rows(stream, args, 128); }
void blend_window_backward(CpuStream& stream, const BlendWindowBackward& args) { run_rows(stream, args, 128); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(WindowProducts, window_products)
KINET_DISPATCH(WindowProductsBackward, window_products_backward)
KINET_DISPATCH(PickProducts, pick_products)
KINET_DISPATCH(BlendWindow, blend_window)
KINET_DISPATCH(BlendWindowBackward, blend_window_backward)

}  // namespace kinet::kernels
#endif
