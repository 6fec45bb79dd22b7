#pragma once

#include <istream>
#include <string>
#include <vector>

namespace kinet {

/// The folders of the control groups that limit a process's use of "cpu" or "memory": its own, and each one above it.
/// `membership` is what /proc/self/cgroup holds. Version 1 and version 2 both count, and some folders may not exist.
std::vector<std::string> control_groups(const std::string& controller, std::istream&& membership);
/// Those of this process.
std::vector<std::string> control_groups(const std::string& controller);

}  // namespace kinet
