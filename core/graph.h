#pragma once

#include <kinet/core/stream.h>

#include <functional>

namespace kinet {

/// Calls `work`, whose kernels on a GPU's stream are recorded and not run. The result enqueues them all at once, on the
/// same addresses. Throws if `work` does, or if it waits for the device or takes memory from the system.
std::function<void()> capture_graph(const Stream& stream, const std::function<void()>& work);

/// For the `work` of a capture: ends one graph and begins the next. At each launch, the host calls `between` when it
/// has enqueued the first, and so may record an event there.
void cut_graph(const Stream& stream, const std::function<void()>& between);

/// How graphs have fared on a stream.
struct GraphLog {
  int64_t launches = 0;
  std::string failure;  ///< A sentence for people, once some work has been given up as one that cannot be captured.
};

/// Empty on the CPU.
GraphLog graph_log(const Stream& stream);
/// Only the first is kept.
void note_graph_failure(const Stream& stream, const std::string& failure);

}  // namespace kinet
