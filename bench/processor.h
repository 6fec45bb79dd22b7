#pragma once

#include <kinet/core/stream.h>

#include <functional>

namespace kinet::apps {

/// What a CPU stream's threads reach with float32 multiply-adds that never wait for memory.
double peak_gflops(const Stream& stream);

/// How many times as fast as one thread they could do `work`, given how it is divided into tasks. One thread runs and
/// times each task, so this needs no such processor. It leaves out memory bandwidth and the cost of waking threads.
double possible_speedup(const Stream& stream, const std::function<void()>& work);

}  // namespace kinet::apps
