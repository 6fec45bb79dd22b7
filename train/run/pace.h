#pragma once

#include <cmath>
#include <cstdint>

namespace kinet {

/// A run's speed, with older steps fading out over half a minute. The first few also make plans and graphs, and so
/// count only until the next.
class Pace {
 public:
  void add_step(double seconds, double waiting) {
    const double kept = count_++ <= slow_steps ? 0 : std::exp(-seconds / 30);
    steps_ = steps_ * kept + 1;
    seconds_ = seconds_ * kept + seconds;
    waiting_ = waiting_ * kept + waiting;
  }

  double seconds_per_step() const { return seconds_ / steps_; }
  double waiting_share() const { return waiting_ / seconds_; }
  /// Whether the rest of the run can be estimated from it.
  bool is_steady() const { return count_ >= slow_steps + 3 && seconds_ >= 2; }

 private:
  static constexpr int slow_steps = 4;  // A GPU's third step is captured, and is read during the fourth.

  int64_t count_ = 0;
  double steps_ = 0;
  double seconds_ = 0;
  double waiting_ = 0;
};

}  // namespace kinet
