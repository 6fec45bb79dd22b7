#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/stream.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace kinet {

/// The device would not take a launch, as for its shared memory. Unlike after a kernel's fault, it stays usable.
class RefusedLaunch : public Error {
 public:
  using Error::Error;
};

/// What was found when a fused kernel first ran at some shapes, beside another way to the same result.
struct Trial {
  std::string work;
  std::string other;         ///< "unfused" or "cuDNN".
  double error = 0;          ///< Relative to the norm of the other's result.
  std::string refusal = {};  ///< Why the device would not run the kernel, if it would not.
  double seconds = 0;        ///< These two are 0 unless they were timed.
  double other_seconds = 0;

  /// The other way rounds more often. A wrong kernel is out by far more.
  bool fails(Precision precision) const {
    return !refusal.empty() || !(error <= (precision == Precision::fp16 ? 0.01 : 0.08));
  }
};

/// Whether a stream runs fused kernels, and what it has learnt of them.
class Fusion {
 public:
  bool enabled = false;
  bool tries = false;  ///< Each is tried at its first use.
  bool times = false;  ///< And timed then, for a report.

  /// Whether the work passed its trial, if it has had one.
  std::optional<bool> verdict(const std::string& work) const;
  void note(Trial trial, Precision precision);
  std::vector<Trial> trials() const;
  /// A sentence for people about the first trial that failed. Empty if none did.
  std::string failure() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Trial> trials_;
  std::map<std::string, bool> verdicts_;
  std::string failure_;
};

Fusion& fusion_of(const Stream& stream);

}  // namespace kinet
