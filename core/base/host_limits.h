#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

// What the host grants this process. `available_cpus`, of device.h, is computed here too.
namespace kinet {

/// The folders of the control groups that limit a process's use of "cpu" or "memory": its own, and each one above it.
/// `membership` is what /proc/self/cgroup holds. Version 1 and version 2 both count, and some folders may not exist.
std::vector<std::string> control_groups(const std::string& controller,
                                        std::istream&& membership = std::ifstream("/proc/self/cgroup"));

/// The bytes that this process can still get, with swap, and within its own limits and those of its control groups.
uint64_t available_host_memory();
/// The bytes that this process has touched, and still holds.
uint64_t resident_host_memory();

}  // namespace kinet
