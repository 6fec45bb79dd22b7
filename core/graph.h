#pragma once

#include <kinet/core/stream.h>

#include <functional>

namespace kinet {

/// Calls `work`, whose kernels on a GPU's stream are recorded and not run. The result enqueues them all at once, on the
/// same addresses. Throws if `work` does, or if it waits for the device or takes memory from the system.
std::function<void()> capture_graph(const Stream& stream, const std::function<void()>& work);

}  // namespace kinet
