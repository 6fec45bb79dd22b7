#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <concepts>
#include <functional>

// An op is recorded when an input needs a gradient. The record belongs to the op's result, so a graph that nobody holds
// is freed. `backward` runs the ops that lead to its loss, from the last to the first.

namespace kinet {

/// Makes the tensor and its views collect gradients, and returns it. If it is a view of a constant, that constant stays
/// one. A detached tensor gets a gradient of its own, which only the result collects.
KINET_API Tensor require_grad(const Tensor& tensor);
/// Makes a `require_grad` tensor a constant, which no optimiser changes, or with false trains it again.
KINET_API void freeze(const Tensor& tensor, bool frozen = true);
/// Whether reading `tensor` in an op would be recorded.
KINET_API bool needs_grad(const Tensor& tensor);
/// The gradient collected so far for a `require_grad` tensor: the same view of its storage's gradient buffer.
KINET_API Tensor grad(const Tensor& tensor);
KINET_API void zero_grad(const Tensor& tensor);

/// Makes `grad` and `zero_grad` work on this result of an op. They then concern the values that it has now.
KINET_API void retain_grad(const Tensor& tensor);

/// Gets a copy of a gradient, and may return another one that takes its place.
using GradientHook = std::function<Tensor(const Tensor& gradient)>;
/// Has backward call `hook` once the gradient of this result of an op is complete, before that op reads it. Hooks run
/// in the order in which they were added, under `NoGrad`, and are released with the graph.
KINET_API void register_hook(const Tensor& tensor, GradientHook hook);
template <std::invocable<const Tensor&> Hook>
requires std::is_void_v<std::invoke_result_t<Hook&, const Tensor&>>
void register_hook(const Tensor& tensor, Hook hook) {
  register_hook(tensor, GradientHook([hook](const Tensor& gradient) mutable { return hook(gradient), Tensor(); }));
}

/// Adds d loss / d tensor to every `require_grad` tensor. The ops that it passes are released, also if it throws.
/// `after_op` is called as each op is passed.
KINET_API void backward(const Tensor& loss, const std::function<void()>& after_op = {});
/// Backward from an output of any shape, given its gradient.
KINET_API void backward(const Tensor& output, const Tensor& d_output, const std::function<void()>& after_op = {});

struct BackwardOptions {
  bool retain_graph = false;      ///< Keeps the ops, so that another backward can pass them.
  bool detect_anomalies = false;  ///< As `DetectAnomalies`, for this backward alone.
  Tensor gradient = {};           ///< Of the output, unless that is one number.
};
KINET_API void backward(const Tensor& output, const BackwardOptions& options);

/// Whether no recorded op can still add to the gradient of `tensor`.
KINET_API bool grad_is_final(const Tensor& tensor);

/// Releases all the ops that this thread has recorded, also those whose results are still held.
KINET_API void clear_tape();

/// While it lives, this thread's ops are not recorded and may write to parameters, and its new views are constants.
class KINET_API NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
};

/// While it lives, the first op of this thread to give NaN or infinity, forward or backward, throws `NonFinite`.
/// Every result is read on the host, so this is slow.
class KINET_API DetectAnomalies {
 public:
  DetectAnomalies();
  ~DetectAnomalies();
  DetectAnomalies(const DetectAnomalies&) = delete;
  DetectAnomalies& operator=(const DetectAnomalies&) = delete;
};

}  // namespace kinet
