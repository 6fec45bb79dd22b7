#include <kinet/core/base/random.h>

#include <atomic>
#include <utility>

namespace kinet {
namespace {

thread_local ScopedGenerator* innermost_generator = nullptr;

}  // namespace

Random& default_generator() {
  if (innermost_generator != nullptr) return innermost_generator->random;
  static std::atomic<uint64_t> threads = 0;
  thread_local Random generator(threads++);
  return generator;
}

ScopedGenerator::ScopedGenerator(Random start, int64_t first, int64_t count)
    : random(start), first_sample_(first), samples_(count), outer_(std::exchange(innermost_generator, this)) {}

ScopedGenerator::~ScopedGenerator() { innermost_generator = outer_; }

int64_t ScopedGenerator::numbers_before(const Shape& shape) {
  const ScopedGenerator* scope = innermost_generator;
  if (scope == nullptr || shape.rank() == 0 || shape[0] % scope->samples_ != 0) return 0;
  return scope->first_sample_ * (shape.numel() / scope->samples_);
}

}  // namespace kinet
