#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include <kinet/core/base/api.h>
#include <kinet/core/base/shape.h>

namespace kinet {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers with every compiler and library.
class KINET_API Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// The generator of a named thing, such as a parameter: independent of what else is drawn, and in what order.
  Random(std::string_view name, uint64_t seed) : state_(0xCBF29CE484222325) {
    for (const char letter : name) state_ = (state_ ^ static_cast<uint8_t>(letter)) * 0x100000001B3;
    state_ ^= seed * golden;
  }

  /// An independent generator for item `index`. This one does not advance.
  Random fork(uint64_t index) const { return Random(mix(mix(state_) + (index + 1) * golden)); }

  uint64_t next() { return mix(state_ += golden); }
  /// In [0, 1), with 24 bits.
  double unit() { return static_cast<double>(next() >> 40) * 0x1p-24; }
  float uniform(double low, double high) { return static_cast<float>(low + (high - low) * unit()); }
  /// In 0..count-1.
  int64_t below(int64_t count) { return static_cast<int64_t>(next() % static_cast<uint64_t>(count)); }
  bool chance(double probability) { return unit() < probability; }
  float normal() {
    const double radius = std::sqrt(-2 * std::log(1 - unit()));
    return static_cast<float>(radius * std::cos(2 * std::numbers::pi * unit()));
  }

 private:
  static constexpr uint64_t golden = 0x9E3779B97F4A7C15;

  static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  uint64_t state_;
};

/// What random ops draw from. Each thread has its own. The first thread to use one starts from the seed 0, and each
/// later one from the next.
KINET_API Random& default_generator();

/// While it lives, it is this thread's `default_generator`. The trainer makes one for each pass and each sample.
class ScopedGenerator {
 public:
  /// The pass has `count` samples of the batch, from the one with the index `first` on.
  explicit ScopedGenerator(Random start, int64_t first = 0, int64_t count = 1);
  ~ScopedGenerator();
  ScopedGenerator(const ScopedGenerator&) = delete;
  ScopedGenerator& operator=(const ScopedGenerator&) = delete;

  /// If the first axis of a random tensor runs over this pass's samples, how many of its numbers belong to the samples
  /// before them. A sample then gets the same numbers however the batch is split.
  static int64_t numbers_before(const Shape& shape);

  Random random;

 private:
  int64_t first_sample_, samples_;
  ScopedGenerator* outer_;
};

}  // namespace kinet
