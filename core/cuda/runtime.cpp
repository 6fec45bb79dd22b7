#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cuda/faults.h>
#include <kinet/core/cuda/runtime.h>

namespace kinet {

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
          .memory_bytes = properties.totalGlobalMem};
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

}  // namespace kinet
