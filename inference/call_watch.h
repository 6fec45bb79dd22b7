#pragma once

#include <cstddef>
#include <functional>

namespace kinet {

/// A task class's options `progress` and `should_stop`.
struct CallHooks {
  std::function<void(double done)> progress;
  std::function<bool()> should_stop;
};

/// Which of the equal parts of an application's call some work is. A `count` of 0 reports no progress.
struct CallPart {
  size_t index = 0;
  size_t count = 1;
};

/// Calls `work`, and the hooks before it and between its kernels on the CPU. It expects so many `layers`.
void watch_call(const CallHooks& hooks, CallPart part, double layers, const std::function<void()>& work);

/// Calls `work`, and returns how many layers it ran on the CPU.
double count_layers(const std::function<void()>& work);

}  // namespace kinet
