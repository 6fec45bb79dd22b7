#include <kinet/core/base/device.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_limits.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <thread>

namespace kinet {
namespace {

constexpr uint64_t unlimited = UINT64_MAX / 2;

// The number behind the word `key` in a file.
std::optional<uint64_t> number_after(const std::string& file, const char* key) {
  std::ifstream table(file);
  for (std::string word; table >> word;) {
    if (uint64_t number = 0; word == key && table >> number) return number;
  }
  return std::nullopt;
}

// Nothing if there is no such file.
std::optional<uint64_t> limit_in(const std::string& file) {
  std::ifstream content(file);
  if (!content) return std::nullopt;
  uint64_t limit = 0;
  return content >> limit ? std::min(limit, unlimited) : unlimited;
}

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

uint64_t resident_host_memory() { return 1024 * number_after("/proc/self/status", "VmRSS:").value_or(0); }

uint64_t available_host_memory() {
  const uint64_t swap = 1024 * number_after("/proc/meminfo", "SwapFree:").value_or(0);
  uint64_t bytes = 1024 * number_after("/proc/meminfo", "MemAvailable:").value_or(unlimited / 1024) + swap;
  for (const std::string& group : control_groups("memory")) {
    const uint64_t limit =
        limit_in(group + "/memory.max").value_or(limit_in(group + "/memory.limit_in_bytes").value_or(unlimited));
    if (limit > unlimited / 2) continue;
    // The group's cached files do not count, since the system drops them first.
    const std::string usage = group + "/memory.stat";
    const uint64_t used = std::max({resident_host_memory(), number_after(usage, "anon").value_or(0),
                                    number_after(usage, "total_rss").value_or(0)});
    const uint64_t allowed = limit + std::min(swap, limit_in(group + "/memory.swap.max").value_or(0));
    bytes = std::min(bytes, allowed - std::min(used, allowed));
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

std::vector<std::string> control_groups(const std::string& controller, std::istream&& membership) {
  const std::string root = "/sys/fs/cgroup";
  std::vector<std::string> folders{root, text(root, "/", controller)};
  for (std::string id, controllers, path;
       std::getline(std::getline(std::getline(membership, id, ':'), controllers, ':'), path);) {
    const bool unified = controllers.empty();
    if (!unified && text(",", controllers, ",").find(text(",", controller, ",")) == std::string::npos) continue;
    for (; path.size() > 1 && path[0] == '/'; path.resize(path.rfind('/')))
      folders.push_back(folders[unified ? 0 : 1] + path);
  }
  return folders;
}

int available_cpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> limits{env::slurm_cpus_per_task()};
  for (const std::string& group : control_groups("cpu")) limits.push_back(cgroup_cpus(group));
  for (const int limit : limits) {
    if (limit > 0) cpus = std::min(cpus, limit);
  }
  return std::max(cpus, 1);
}

}  // namespace kinet
