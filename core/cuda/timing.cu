#include <kinet/core/cuda/launch.cuh>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace kinet {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) delay_kernel([[maybe_unused]] int64_t cycles) {
#ifdef __CUDACC__
  for (const int64_t start = clock64(); clock64() - start < cycles;) __nanosleep(1000);
#endif
}

class TimingEvent {
 public:
  explicit TimingEvent(CudaStream& stream) {
    cudaEvent_t event = nullptr;
    stream.check_queued(cudaEventCreateWithFlags(&event, cudaEventDefault), "cudaEventCreate");
    event_.reset(event, cudaEventDestroy);
    stream.check_queued(cudaEventRecord(event, stream.handle()), "cudaEventRecord");
  }

  double seconds_since(const TimingEvent& start) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "cudaEventElapsedTime");
    return 1e-3 * milliseconds;
  }

 private:
  std::shared_ptr<CUevent_st> event_;
};

}  // namespace

// A kernel holds the GPU up while the host enqueues, so that the work then runs without gaps, as in a graph. A real
// capture could be spoiled by the application's other threads.
double device_seconds(const Stream& stream, const std::function<void()>& work) {
  constexpr double most_hertz = 3e9;
  constexpr double long_enough = 1e-3;  // For a single call to tell.
  const OnDevice on(stream.device());
  double host_seconds = 0;
  const auto seconds_each = [&](int repeats) {
    launch(stream.cuda(), "delay", delay_kernel, Grid{{1}, {1}},
           static_cast<int64_t>(most_hertz * host_seconds * (repeats + 1)));
    const TimingEvent start(stream.cuda());
    const auto begun = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    host_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count() / repeats;
    const TimingEvent end(stream.cuda());
    stream.synchronize();
    return end.seconds_since(start) / repeats;
  };
  const double once = seconds_each(1);
  if (once - host_seconds > long_enough) return once;
  const auto repeats = static_cast<int>(std::clamp(0.25 * long_enough / once, 1.0, 10.0));
  return std::min({seconds_each(repeats), seconds_each(repeats), seconds_each(repeats)});
}

}  // namespace kinet
