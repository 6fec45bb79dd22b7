#pragma once

#include <kinet/autograd/profiler.h>

#include <string>

namespace kinet::apps {

/// Time, GFLOP/s and GB/s, by layer and then by op, the slowest first.
std::string profile_tables(const std::vector<Profiler::Entry>& entries);

/// Launches and megabytes by kernel, the most bytes first.
std::string kernel_table(const KernelTallies& kernels);

/// The entries as JSON, for chrome://tracing and Perfetto.
std::string chrome_trace(const std::vector<Profiler::Entry>& entries);

}  // namespace kinet::apps
