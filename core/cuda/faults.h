#pragma once

#include <cuda_runtime_api.h>
#include <kinet/core/base/call_site.h>
#include <kinet/core/base/device.h>

#include <string>

// A kernel's fault spoils its whole device, and whichever call comes next gets the error. These trace it to an op.
namespace kinet {

struct NotedLaunch {
  const char* kernel = nullptr;
  CallSite site;

  std::string describe(Device device) const;
};

/// Remembers the last few launches of each device.
void note_launch(Device device, const NotedLaunch& launch);

/// Throws for a failure that `call` noticed, and lists the last launches on `device`.
[[noreturn]] void blame_earlier_launches(Device device, cudaError_t status, const char* call);

/// Calls `blame_earlier_launches` for the current device if `status` is a kernel's fault.
void rule_out_fault(const char* call, cudaError_t status);
/// After a library's call has failed, asks the device whether a kernel's fault is the cause, and throws if so.
void rule_out_fault(const char* call);

}  // namespace kinet
