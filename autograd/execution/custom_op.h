#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <functional>

namespace kinet {

/// What the gradient of a custom op is computed from. Asking for a tensor that has been overwritten since the forward
/// pass throws, and says who overwrote it.
class KINET_API CustomContext {
 public:
  virtual ~CustomContext() = default;

  virtual Tensor input(int index) const = 0;
  virtual Tensor output() const = 0;
  /// The gradient of the output.
  virtual Tensor d_output() const = 0;
  virtual bool wants(int index) const = 0;
  /// What the forward function of `custom_op_saving` kept.
  virtual Tensor saved(int /*index*/) const { return {}; }
};

using CustomForward = std::function<Tensor(const std::vector<Tensor>& inputs)>;
/// Gives a gradient for each input. One that is not wanted, or is 0, may be left undefined.
using CustomBackward = std::function<std::vector<Tensor>(const CustomContext& context)>;

/// Runs `forward` as one op, whose gradient `backward` computes. Neither is recorded. They may use other ops, or their
/// own loops or kernels on `read_bytes` and `write_bytes` of `dense` tensors. `backward` must hold no tensor of its
/// own, and `forward` must not overwrite an input that needs a gradient.
KINET_API Tensor custom_op(std::string_view name, const std::vector<Tensor>& inputs, const CustomForward& forward,
                           CustomBackward backward, SourceLine where = SourceLine::here());

/// A `custom_op` whose `forward` may add tensors that it has computed to `saved`, for `CustomContext::saved`.
KINET_API Tensor
custom_op_saving(std::string_view name, const std::vector<Tensor>& inputs,
                 const std::function<Tensor(const std::vector<Tensor>& inputs, std::vector<Tensor>& saved)>& forward,
                 CustomBackward backward, SourceLine where = SourceLine::here());

/// Activation checkpointing: gives `function(inputs)` but saves only the inputs, and calls it again in backward, with
/// the same random numbers. It may also read parameters, but no other tensor that needs a gradient.
KINET_API Tensor checkpoint(const CustomForward& function, const std::vector<Tensor>& inputs,
                            SourceLine where = SourceLine::here());

}  // namespace kinet
