#include <cuda.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cuda/faults.h>
#include <kinet/core/cuda/library.h>
#include <kinet/core/cuda/memory.h>
#include <kinet/core/cuda/runtime.h>
#include <kinet/core/cuda/stream.h>
#include <kinet/core/foreign.h>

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

std::string describe(cudaError_t status) {
  return text(cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

void discard(cudaError_t status) noexcept {
  // Clears the thread's last error, which would otherwise be blamed on the next launch.
  if (status != cudaSuccess) cudaGetLastError();
}

void check(cudaError_t status, const char* call) {
  discard(status);
  rule_out_fault(call, status);
  if (status != cudaSuccess) fail(call, " failed: ", describe(status));
}

GpuCensus find_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  discard(status);
  if (status == cudaSuccess && count > 0) return {.count = count};
  int driver = 0;
  discard(cudaDriverGetVersion(&driver));
  if (driver == 0 || status == cudaErrorStubLibrary) return {.why_none = "no NVIDIA driver is installed"};
  if (status == cudaErrorInsufficientDriver) {
    return {.why_none = text("the NVIDIA driver supports CUDA ", driver / 1000, " but this build needs ",
                             CUDART_VERSION / 1000, "; update the driver, or build with the older toolkit")};
  }
  if (status != cudaSuccess && status != cudaErrorNoDevice)
    return {.why_none = "CUDA did not start: " + describe(status)};
  if (const auto visible = env::cuda_visible_devices()) {
    return {.why_none = text("no GPU is visible with CUDA_VISIBLE_DEVICES='", *visible, "'")};
  }
  return {.why_none = "the driver finds no GPU"};
}

void require_gpu(Device device) {
  const GpuCensus gpus = find_gpus();
  if (gpus.count == 0) fail("cannot use ", device, ": ", gpus.why_none, ". Use ", option("device", "cpu"), ".");
  if (!device.is_cuda() || device.index() >= gpus.count) {
    fail("cannot use ", device, ": the last GPU here is cuda:", gpus.count - 1, ". Use ",
         option("device", text("cuda:", gpus.count - 1)), ".");
  }
}

GpuInfo gpu_info(Device device) {
  require_gpu(device);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device.index()), "cudaGetDeviceProperties");
  return {.name = properties.name,
          .architecture = properties.major * 10 + properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .memory_bytes = properties.totalGlobalMem,
          .shared_bytes = properties.sharedMemPerBlockOptin};
}

void bind_thread(Device device) {
  if (!device.is_cuda()) return;
  require_gpu(device);
  check(cudaSetDevice(device.index()), "cudaSetDevice");
}

Device current_device() {
  int current = 0;
  discard(cudaGetDevice(&current));
  return Device::cuda(current);
}

// cudaSetDevice opens the device that it is given, so putting back a thread's default, GPU 0, would take memory there.
// The driver's stack of contexts can put back whatever the thread had, also nothing.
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

CudaStreamHandle cuda_handle(const Stream& stream) { return stream.cuda().handle(); }

void order_streams(Device device, CudaStreamHandle earlier, CudaStreamHandle later) {
  const OnDevice on(device);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
  cudaError_t status = cudaEventRecord(event, earlier);
  if (status == cudaSuccess) status = cudaStreamWaitEvent(later, event, 0);
  discard(status);
  discard(cudaEventDestroy(event));
  if (status != cudaSuccess)
    fail("cannot use the given CUDA stream: ", describe(status), ". It must be a live stream of ", device, ".");
}

bool can_reach(Device device, const void* address) {
  return can_reach(device, address, device.is_cuda() ? device : current_device());
}

bool can_reach(Device device, const void* address, Device asking) {
  const OnDevice on(asking);
  cudaPointerAttributes memory{};
  check(cudaPointerGetAttributes(&memory, address), "cudaPointerGetAttributes");
  if (memory.type == cudaMemoryTypeDevice) return memory.device == device.index();
  return memory.type != cudaMemoryTypeUnregistered || !device.is_cuda();
}

}  // namespace kinet
