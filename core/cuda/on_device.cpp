// cudaSetDevice opens the device that it is given, so putting back a thread's default, GPU 0, would take memory there.
// The driver's stack of contexts can put back whatever the thread had, also nothing.
#include <cuda.h>
#include <kinet/core/base/error.h>
#include <kinet/core/cuda/library.h>
#include <kinet/core/cuda/runtime.h>

#include <map>
#include <mutex>

namespace kinet {
namespace {

// The driver's errors have the numbers of the runtime's.
void check_driver(CUresult result, const char* call, Device device) {
  if (result != CUDA_SUCCESS)
    fail("cannot use ", device, ": ", call, " failed: ", describe(static_cast<cudaError_t>(result)));
}

// The one that the runtime uses too. It is kept for as long as the process lives.
CUcontext primary_context(Device device) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<int, CUcontext>;  // Static tensors may be destroyed after it would be.
  const std::lock_guard lock(mutex);
  CUcontext& context = (*contexts)[device.index()];
  if (context != nullptr) return context;
  CUdevice handle = 0;
  check_driver(KINET_VENDOR_FUNCTION(driver, cuDeviceGet)(&handle, device.index()), "cuDeviceGet", device);
  check_driver(KINET_VENDOR_FUNCTION(driver, cuDevicePrimaryCtxRetain)(&context, handle), "cuDevicePrimaryCtxRetain",
               device);
  return context;
}

// The runtime works in whichever context is current, and an application may have its own on the same device.
bool push_context(Device device) {
  CUcontext current = nullptr;
  check_driver(KINET_VENDOR_FUNCTION(driver, cuCtxGetCurrent)(&current), "cuCtxGetCurrent", device);
  CUcontext primary = primary_context(device);
  if (current == primary) return false;
  check_driver(KINET_VENDOR_FUNCTION(driver, cuCtxPushCurrent_v2)(primary), "cuCtxPushCurrent", device);
  return true;
}

}  // namespace

OnDevice::OnDevice(Device device) : pushed_(push_context(device)) {}

OnDevice::OnDevice(Device device, std::nothrow_t) noexcept {
  try {
    pushed_ = push_context(device);
  } catch (const Error&) {
    pushed_ = false;
  }
}

OnDevice::~OnDevice() {
  CUcontext ours = nullptr;
  if (pushed_) KINET_VENDOR_FUNCTION(driver, cuCtxPopCurrent_v2)(&ours);
}

}  // namespace kinet
