#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include <kinet/core/base/api.h>

namespace kinet {

/// The CPU, or one CUDA device.
class KINET_API Device {
 public:
  Device() = default;
  static Device cpu() { return {}; }
  static Device cuda(int index = 0);

  bool is_cuda() const { return index_ >= 0; }
  /// The CUDA ordinal, or -1 for the CPU.
  int index() const { return index_; }
  bool operator==(const Device& other) const = default;

 private:
  int index_ = -1;
};

KINET_API std::ostream& operator<<(std::ostream& out, Device device);

/// Reads "auto", "cpu", "cuda" or "cuda:N".
KINET_API Device parse_device(std::string_view name);

/// The first GPU if there is one, else the CPU.
KINET_API Device best_device();

/// The GPUs that this process can see.
struct GpuCensus {
  int count = 0;
  std::string why_none;  ///< Set when `count` is 0.
};
KINET_API GpuCensus find_gpus();

struct GpuInfo {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
  uint64_t memory_bytes = 0;
  uint64_t shared_bytes = 0;  ///< The most shared memory that a block may ask for.
};
KINET_API GpuInfo gpu_info(Device device);

/// Makes `device` the calling thread's current CUDA device. kinet never depends on the current device and always
/// restores it. On a thread that works for one GPU, this saves it from switching at every launch.
KINET_API void bind_thread(Device device);

/// The CPUs that this process may use: the least of its affinity mask, its cgroup quota and Slurm's grant.
KINET_API int available_cpus();

}  // namespace kinet
