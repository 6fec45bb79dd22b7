#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/ops/image/working_copy.h>
#include <kinet/autograd/precision.h>
#include <kinet/autograd/tape.h>
#include <kinet/core/derived.h>

#include <algorithm>

namespace kinet {

namespace {

Tensor kept_clone(const Tensor& weight) {
  if (weight.rank() != 4 || needs_grad(weight)) return clone(weight);
  const auto& [shape, strides, offset] = weight.layout();
  Derived::Key key{-1, offset};
  std::copy(strides.begin(), strides.end(), std::copy(shape.begin(), shape.end(), key.begin() + 2));
  return *weight.storage()->derived().get(key, [&] { return std::make_shared<Tensor>(clone(weight)); });
}

}  // namespace

Tensor dense_weight(const Tensor& weight) {
  return weight.layout().is_dense() ? to_float32(weight) : kept_clone(to_float32(weight));
}

Tensor copyable_weight(const Tensor& weight) {
  const Tensor wide = to_float32(weight);
  return !wide.defined() || can_have_working_copy(wide) ? wide : kept_clone(wide);
}

kernels::WeightForms forms_of(const Tensor& weight, bool training) {
  if (training && weight.device().is_cuda()) return {};
  return {&weight.storage()->derived(), !training};
}

}  // namespace kinet
