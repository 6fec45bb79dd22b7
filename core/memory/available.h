#pragma once

#include <cstdint>

namespace kinet {

/// The bytes that this process can still get, with swap, and within its own limits and those of its control groups.
uint64_t available_host_memory();
/// The bytes that it has touched, and still holds.
uint64_t resident_host_memory();

}  // namespace kinet
