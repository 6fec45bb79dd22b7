#include <kinet/autograd/profiler.h>
#include <kinet/core/base/error.h>
#include <kinet/inference/call_watch.h>

#include <algorithm>
#include <utility>

namespace kinet {

void watch_call(const CallHooks& hooks, CallPart part, int64_t kernels, const std::function<void()>& work) {
  constexpr int64_t steps = 100;
  const bool reports = hooks.progress && part.count > 0;
  int64_t seen = 0;
  int64_t reported = -1;
  const std::function<void()> look = [&] {
    const KernelHook paused(nullptr);  // A hook may run kernels of its own.
    if (hooks.should_stop && hooks.should_stop()) fail<Cancelled>("the call was cancelled.");
    const int64_t step = std::min(steps * seen++ / std::max<int64_t>(kernels, 1), steps - 1);
    if (!reports || std::exchange(reported, step) == step) return;
    hooks.progress(static_cast<double>(part.index * steps + step) / static_cast<double>(part.count * steps));
  };
  look();
  {
    const KernelHook watched(reports || hooks.should_stop ? &look : nullptr);
    work();
  }
  if (reports && part.index + 1 == part.count) hooks.progress(1);
}

int64_t count_kernels(const std::function<void()>& work) {
  int64_t count = 0;
  const std::function<void()> add = [&] { ++count; };
  const KernelHook counted(&add);
  work();
  return count;
}

}  // namespace kinet
