#include <kinet/autograd/copy.h>
#include <kinet/autograd/execution/custom_op.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/tape_state.h>

#include <algorithm>
#include <utility>

namespace kinet {
namespace {

/// Gives a variable another value while it lives.
template <class T>
class Replaced {
 public:
  Replaced(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  ~Replaced() { variable_ = std::move(before_); }
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;

 private:
  T& variable_;
  T before_;
};

struct Rerun {
  CustomForward function;
  Random random;
  size_t given;  ///< The saved tensors are the inputs, and then the parameters.
  std::vector<Saved> saved;

  void operator()(Backward& b) const {
    std::vector<Tensor> inputs;
    std::vector<Tensor> leaves;
    const Replaced recording(Tape::current().no_grad_depth, 0);
    const Replaced attached(detaching_depth(), 0);
    for (size_t i = 0; i < saved.size(); ++i) {
      const Tensor value = b.value(saved[i]);  // It throws if a parameter has changed.
      if (i >= given) continue;
      leaves.push_back(saved[i].wanted() ? require_grad(cast(value, DType::float32)) : Tensor());
      inputs.push_back(!saved[i].wanted()       ? value
                       : is_half(value.dtype()) ? cast(leaves[i], value.dtype())
                                                : leaves[i]);
    }
    const Replaced same_numbers(default_generator(), random);
    if (const Tensor out = function(inputs); needs_grad(out)) backward(out, b.d_out());
    const NoGrad unrecorded;
    for (size_t i = 0; i < given; ++i) {
      if (saved[i].wanted()) accumulate(b.accumulate_into(saved[i]), grad(leaves[i]));
    }
  }
};

}  // namespace

Tensor checkpoint(const CustomForward& function, const std::vector<Tensor>& inputs, SourceLine where) {
  if (Tape::current().no_grad_depth > 0) return function(inputs);
  Rerun again{function, default_generator(), inputs.size()};
  std::vector<Tensor> detached;
  for (const Tensor& input : inputs) {
    again.saved.push_back(Op::save("input", input));
    detached.push_back(input.detach());
  }
  std::vector<Tensor> seen;
  Tensor out;
  {
    const Replaced watching(Tape::current().inputs_seen, &seen);
    const Replaced unrecorded(Tape::current().no_grad_depth, 1);  // Unlike `NoGrad`, it detaches no parameter's view.
    out = clone(function(detached));
  }
  std::vector<Tensor> all = inputs;
  for (const Tensor& tensor : seen) {
    if (tensor.autograd().history) {
      fail("checkpoint: its function reads a ", tensor.shape(), " result of ", tensor.autograd().history->site,
           ", which needs a gradient. Give it as one of the inputs.");
    }
    all.push_back(tensor);
    again.saved.push_back(Op::save("parameter", tensor));
  }
  const Op op("checkpoint", all.empty() ? std::vector{out} : all, where);
  op.require(std::none_of(again.saved.begin(), again.saved.end(), std::mem_fn(&Saved::is_overwritten)),
             "its function overwrote an input, and so cannot run again. Write to a clone().");
  if (op.recording()) op.record(out, std::move(again));
  return out;
}

}  // namespace kinet
