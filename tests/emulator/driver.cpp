// NVIDIA's driver, as far as kinet calls it: each device's primary context, and a thread's stack of contexts.
#include <cuda.h>
#include <kinet/tests/emulator/libraries.h>
#include <kinet/tests/emulator/machine.h>

#include <array>

struct CUctx_st {
  int device;
  bool primary;
};

namespace kinet::emulator {
namespace {

CUcontext context_of(int device, bool primary) {
  static std::array<std::array<CUctx_st, 2>, 1024> contexts;
  CUctx_st& context = contexts.at(device).at(primary ? 1 : 0);
  const Machine::Access locked;
  if (context.device != device || context.primary != primary) context = {device, primary};
  return &context;
}

// Plain data, since static tensors may still be freed after a thread's other variables have gone.
struct ContextStack {
  std::array<CUcontext, 16> contexts;
  size_t depth;
};
thread_local ContextStack pushed_over{};

CUresult get_device(CUdevice* device, int ordinal) {
  if (ordinal < 0 || ordinal >= settings().gpus) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult retain_context(CUcontext* context, CUdevice device) {
  Machine::Access()->statistics.opened.insert(device);
  *context = context_of(device, true);
  return CUDA_SUCCESS;
}

CUresult get_context(CUcontext* context) {
  *context = context_of(Machine::current_device(), !Machine::in_foreign_context());
  return CUDA_SUCCESS;
}

void make_current(CUcontext context) {
  Machine::current_device() = context->device;
  Machine::in_foreign_context() = !context->primary;
}

CUresult push_context(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  get_context(&pushed_over.contexts.at(pushed_over.depth++));
  make_current(context);
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* context) {
  if (pushed_over.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  get_context(context);
  make_current(pushed_over.contexts.at(--pushed_over.depth));
  return CUDA_SUCCESS;
}

}  // namespace

OwnContext::OwnContext(int device) { push_context(context_of(device, false)); }

OwnContext::~OwnContext() {
  CUcontext own = nullptr;
  pop_context(&own);
}

bool OwnContext::is_current() { return Machine::in_foreign_context(); }

const StandIns& driver_stand_ins() {
  static const auto* const stand_ins =
      new StandIns{KINET_STAND_IN(cuDeviceGet, get_device), KINET_STAND_IN(cuDevicePrimaryCtxRetain, retain_context),
                   KINET_STAND_IN(cuCtxGetCurrent, get_context), KINET_STAND_IN(cuCtxPushCurrent_v2, push_context),
                   KINET_STAND_IN(cuCtxPopCurrent_v2, pop_context)};
  return *stand_ins;
}

}  // namespace kinet::emulator
