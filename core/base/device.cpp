#include <kinet/core/base/control_groups.h>
#include <kinet/core/base/device.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

namespace kinet {
namespace {

// CPUs' worth of time that the control group allows, or 0 if it sets no limit.
int cgroup_cpus(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(quota / period)) : 0;
}

}  // namespace

Device Device::cuda(int index) {
  if (index < 0) fail<UsageError>("GPUs are numbered from 0, so there is no cuda:", index);
  Device device;
  device.index_ = index;
  return device;
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cuda() ? out << "cuda:" << device.index() : out << "cpu";
}

Device parse_device(std::string_view name) {
  if (name == "auto") return best_device();
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  if (name.starts_with("cuda:")) {
    if (const auto index = parse_number<int>(name.substr(5))) return Device::cuda(*index);
  }
  fail<UsageError>("'", name, "' is not a device. Use auto, cpu, cuda or cuda:N.");
}

Device best_device() { return find_gpus().count > 0 ? Device::cuda() : Device::cpu(); }

int available_cpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> limits{environment_int("SLURM_CPUS_PER_TASK", 0)};
  for (const std::string& group : control_groups("cpu")) limits.push_back(cgroup_cpus(group));
  for (const int limit : limits) {
    if (limit > 0) cpus = std::min(cpus, limit);
  }
  return std::max(cpus, 1);
}

}  // namespace kinet
