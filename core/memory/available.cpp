#include <kinet/core/base/control_groups.h>
#include <kinet/core/memory/available.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <optional>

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

}  // namespace kinet
