#include <kinet/autograd/access.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tape_state.h>

#include <climits>

namespace kinet {
namespace {

void require_float(const Tensor& tensor) {
  if (tensor.dtype() != DType::float32)
    fail(current_call_site(), ": needs float32, got ", tensor.dtype(), ". Use cast().");
}

[[noreturn]] void wrong_strides(const Layout& layout, const char* wanted) {
  fail(current_call_site(), ": a ", layout.shape, " view with strides ", layout.strides, " is not ", wanted,
       ". Use a clone().");
}

}  // namespace

template <class T>
Access<T>::operator T*() const {
  if (data_ != nullptr && !layout_.is_dense()) wrong_strides(layout_, "dense");
  return data_;
}

template <class T>
Access<T>::operator kernels::Pixels<T>() const {
  if (data_ == nullptr) return {};
  const auto pitch = layout_.pitch();
  if (!pitch || layout_.shape.rank() > 4) wrong_strides(layout_, "an image with evenly spaced pixels");
  const auto size = [&](int axis) {
    const int64_t length = -axis <= layout_.shape.rank() ? layout_.shape[axis] : 1;
    if (length > INT_MAX / 2) fail(current_call_site(), ": an axis of ", layout_.shape, " is too long");
    return static_cast<int>(length);
  };
  return {data_, size(-4), size(-3), size(-2), size(-1), *pitch};
}

template <class T>
kernels::Strided<T> Access<T>::broadcast(const Shape& shape) const {
  if (data_ == nullptr) return {};
  const auto layout = layout_.broadcast(shape);
  if (!layout) fail(current_call_site(), ": ", layout_.shape, " does not broadcast to ", shape);
  return {data_, shape, layout->strides};
}

template class Access<float>;
template class Access<const float>;

Access<const float> read(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  require_float(tensor);
  Profiler::count_bytes(tensor.numel() * size_of(tensor.dtype()));
  return {static_cast<const float*>(tensor.read_bytes()), tensor.layout()};
}

Access<float> write(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  require_float(tensor);
  Profiler::count_bytes(tensor.numel() * size_of(tensor.dtype()));
  if (Tape& tape = Tape::current(); tape.anomaly_depth > 0) tape.unchecked.emplace_back(&current_call_site(), tensor);
  return {static_cast<float*>(tensor.write_bytes()), tensor.layout()};
}

}  // namespace kinet
