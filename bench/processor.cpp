#include <kinet/bench/processor.h>
#include <kinet/core/cpu_stream.h>
#include <kinet/train/distributed/deadline.h>

#include <algorithm>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/bench/processor.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// Gives the number of multiply-adds.
int64_t multiply_in_cache() {
  constexpr int depth = 64;
  constexpr int repeats = 2000;
  HWY_ALIGN static constexpr std::array<float, size_t{depth} * max_tile_vectors * lanes> zeros{};
  HWY_ALIGN std::array<float, max_tile_floats> sums{};
  TileRows rows{.runs = 1, .length = depth, .step = 1, .accumulate = true};
  rows.start.fill(zeros.data());
  for (int i = 0; i < repeats; ++i) {
    tile_product<max_tile_vectors>(rows, zeros.data(), sums.data());
    asm volatile("" : : "r"(sums.data()) : "memory");
  }
  return int64_t{repeats} * depth * tile_rows(max_tile_vectors) * max_tile_vectors * lanes;
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

HWY_EXPORT(multiply_in_cache);

}  // namespace kinet::kernels

double kinet::apps::peak_gflops(const Stream& stream) {
  using namespace kernels;
  ThreadPool& threads = static_cast<CpuStream&>(stream.backend()).threads();
  double best = 0;
  for (int trial = 0; trial < 5; ++trial) {
    std::atomic<int64_t> products = 0;
    Stopwatch stopwatch;
    threads.run(int64_t{64} * threads.threads(),
                [&](int64_t, int) { products += HWY_DYNAMIC_DISPATCH(multiply_in_cache)(); });
    best = std::max(best, 2e-9 * static_cast<double>(products) / stopwatch.lap());
  }
  return best;
}

double kinet::apps::possible_speedup(const Stream& stream, const std::function<void()>& work) {
  ThreadPool& threads = static_cast<CpuStream&>(stream.backend()).threads();
  double saved = 0;
  threads.inspect([&](int64_t tasks, const std::function<void(int64_t)>& call) {
    std::vector<double> loads(threads.threads());
    for (int64_t task = 0; task < tasks; ++task) {
      Stopwatch stopwatch;
      call(task);
      *std::min_element(loads.begin(), loads.end()) += stopwatch.lap();
    }
    saved += std::accumulate(loads.begin(), loads.end(), 0.0) - *std::max_element(loads.begin(), loads.end());
  });
  Stopwatch stopwatch;
  work();
  const double alone = stopwatch.lap();
  threads.inspect({});
  return alone / (alone - saved);
}
#endif
