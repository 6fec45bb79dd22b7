#pragma once

#include <kinet/core/base/call_site.h>
#include <kinet/core/stream.h>

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

namespace kinet {

/// While it lives, each kernel of this thread's ops is waited for and timed.
class Profiler {
 public:
  struct Entry {
    CallSite site;
    double start = 0;  ///< In seconds since the profiler was made.
    double seconds = 0;
    int64_t products = 0;  ///< Multiply-adds of convolutions and matrix products, as if computed directly.
    int64_t bytes = 0;     ///< Of the tensors that it was given to read and to write.
  };

  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  const std::vector<Entry>& entries() const { return entries_; }

  // For ops. What they count goes to their next kernel.
  static Profiler* current();
  static void count_products(int64_t products);
  static void count_bytes(int64_t bytes);
  void begin(const Stream& stream);
  void end(const Stream& stream, const CallSite& site);

 private:
  double now() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count(); }

  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  Profiler* outer_;
  Entry next_;
  std::vector<Entry> entries_;
};

/// While it lives, this thread's ops call `action` before each kernel on the CPU, or with null nothing. It may throw.
class KernelHook {
 public:
  /// `share` is how much of a layer of the call's network the kernel stands for.
  using Action = std::function<void(double share)>;

  explicit KernelHook(const Action* action) : KernelHook(State{action, 1}) {}
  ~KernelHook() { current() = outer_; }
  KernelHook(const KernelHook&) = delete;
  KernelHook& operator=(const KernelHook&) = delete;

  /// Keeps the present action, for kernels that each do this share of a layer. Slight work around a network has 0.
  static KernelHook with_share(double share) { return KernelHook(State{current().action, current().share * share}); }

  static void call() {
    if (const State state = current(); state.action != nullptr) (*state.action)(state.share);
  }

 private:
  struct State {
    const Action* action;
    double share;
  };

  explicit KernelHook(State state) : outer_(std::exchange(current(), state)) {}
  static State& current();

  State outer_;
};

}  // namespace kinet
