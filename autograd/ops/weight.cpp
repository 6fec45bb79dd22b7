#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/weight.h>
#include <kinet/autograd/tape.h>
#include <kinet/core/derived.h>

#include <algorithm>

namespace kinet {

Tensor dense_weight(const Tensor& weight) {
  if (!weight.defined() || weight.rank() != 4 || weight.layout().is_dense() || needs_grad(weight)) return dense(weight);
  const auto& [shape, strides, offset] = weight.layout();
  Derived::Key key{-1, offset};
  std::copy(strides.begin(), strides.end(), std::copy(shape.begin(), shape.end(), key.begin() + 2));
  return *weight.storage()->derived().get(key, [&] { return std::make_shared<Tensor>(clone(weight)); });
}

// In training a form lasts one step. A small weight may well be used again in that; a large one would only take memory.
kernels::WeightForms forms_of(const Tensor& weight, bool training) {
  if (training && (weight.numel() > 1 << 19 || weight.device().is_cuda())) return {};
  return {&weight.storage()->derived(), !training};
}

}  // namespace kinet
