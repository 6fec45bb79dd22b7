#pragma once

#include <cuda_runtime_api.h>
#include <kinet/core/base/device.h>

#include <string>

namespace kinet {

/// "an illegal memory access was encountered (cudaErrorIllegalAddress)".
std::string describe(cudaError_t status);

/// Throws unless `status` is success.
void check(cudaError_t status, const char* call);

/// For destructors. They cannot throw, and a fault that matters is sticky, so the next checked call reports it.
void discard(cudaError_t status) noexcept;

/// Throws, saying what to use instead, unless `device` exists.
void require_gpu(Device device);

/// The calling thread's current device. Asking opens none.
Device current_device();

/// Makes the primary context of `device` current on this thread, and puts the caller's back afterwards. It opens no
/// other device.
class OnDevice {
 public:
  explicit OnDevice(Device device);
  /// For destructors: a failure is discarded.
  OnDevice(Device device, std::nothrow_t) noexcept;
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  bool pushed_ = false;
};

}  // namespace kinet
