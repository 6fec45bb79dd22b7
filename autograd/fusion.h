#pragma once

#include <kinet/core/tensor.h>

// A fused op has a plain form that is composed of other ops. That defines it, competes with it in the
// tuner, and runs wherever it does not.

namespace kinet {

/// Whether ops on this tensor may use fused kernels: in 16 bits, on sm_80 or later, and unless they are switched off.
bool fuses(const Tensor& x);

/// Whether they may use the CPU's fused kernels, which take float32.
bool fuses_on_cpu(const Tensor& x);

/// For a fused kernel that both backends have.
inline bool fuses_on_its_device(const Tensor& x) { return fuses(x) || fuses_on_cpu(x); }

/// While it lives, this thread's ops use none.
class Unfused {
 public:
  Unfused();
  ~Unfused();
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;
};

bool any_needs_grad(const std::vector<Tensor>& tensors);

}  // namespace kinet
