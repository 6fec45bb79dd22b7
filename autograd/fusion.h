#pragma once

#include <kinet/core/tensor.h>

#include <functional>

// A fused op has a plain form that is composed of other ops. That defines it, tests it, and runs wherever it does not.

namespace kinet {

/// Whether ops on this tensor may use fused kernels: in 16 bits, on sm_80 or later, and unless they are switched off.
bool fuses(const Tensor& x);

/// Whether they may use the CPU's few fused kernels, which take float32.
bool fuses_on_cpu(const Tensor& x);

/// While it lives, this thread's ops use none.
class Unfused {
 public:
  Unfused();
  ~Unfused();
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;
};

bool any_needs_grad(const std::vector<Tensor>& tensors);

/// The results of `fused`, unless it has failed its trial. That comes at its first use with inputs of these shapes:
/// both forms run, and the host waits to compare them. A kernel that the device refuses fails too.
/// Neither may overwrite an input.
std::vector<Tensor> validate_fused(const char* name, const std::vector<Tensor>& inputs,
                                   const std::function<std::vector<Tensor>()>& fused,
                                   const std::function<std::vector<Tensor>()>& composed);
Tensor validate_fused(const char* name, const std::vector<Tensor>& inputs, const std::function<Tensor()>& fused,
                      const std::function<Tensor()>& composed);

}  // namespace kinet
