#include <kinet/autograd/profiler.h>

#include <utility>

namespace kinet {
namespace {

thread_local Profiler* innermost = nullptr;

}  // namespace

KernelHook::State& KernelHook::current() {
  thread_local State state{nullptr, 1};
  return state;
}

Profiler::Profiler() : outer_(std::exchange(innermost, this)) {}
Profiler::~Profiler() { innermost = outer_; }
Profiler* Profiler::current() { return innermost; }

void Profiler::count_products(int64_t products) {
  if (innermost != nullptr) innermost->next_.products += products;
}

void Profiler::count_bytes(int64_t bytes) {
  if (innermost != nullptr) innermost->next_.bytes += bytes;
}

void Profiler::begin(const Stream& stream) {
  stream.synchronize();
  next_.start = now();
}

void Profiler::end(const Stream& stream, const CallSite& site) {
  stream.synchronize();
  next_.seconds = now() - next_.start;
  next_.site = site;
  entries_.push_back(std::exchange(next_, {}));
}

}  // namespace kinet
