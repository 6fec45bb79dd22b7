#include <kinet/autograd/profiler.h>
#include <kinet/core/base/error.h>
#include <kinet/inference/call_watch.h>

#include <algorithm>
#include <utility>

namespace kinet {

void watch_call(const CallHooks& hooks, CallPart part, double layers, const std::function<void()>& work) {
  constexpr int64_t steps = 100;
  const bool reports = hooks.progress && part.count > 0;
  double done = 0;
  int64_t reported = -1;
  const KernelHook::Action look = [&](double share) {
    const KernelHook paused(nullptr);  // A hook may run kernels of its own.
    if (hooks.should_stop && hooks.should_stop()) fail<Cancelled>("the call was cancelled.");
    const int64_t step = std::min(static_cast<int64_t>(steps * done / std::max(layers, 1.0)), steps - 1);
    done += share;
    if (!reports || std::exchange(reported, step) == step) return;
    hooks.progress(static_cast<double>(part.index * steps + step) / static_cast<double>(part.count * steps));
  };
  look(0);
  {
    const KernelHook watched(reports || hooks.should_stop ? &look : nullptr);
    work();
  }
  if (reports && part.index + 1 == part.count) hooks.progress(1);
}

double count_layers(const std::function<void()>& work) {
  double count = 0;
  const KernelHook::Action add = [&](double share) { count += share; };
  const KernelHook counted(&add);
  work();
  return count;
}

}  // namespace kinet
