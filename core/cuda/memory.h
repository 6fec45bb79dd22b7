#pragma once

#include <kinet/core/device.h>
#include <kinet/core/memory_pool.h>

namespace kinet {

std::unique_ptr<SystemMemory> device_memory(Device device);

}  // namespace kinet
