#include <kinet/autograd/access.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tape_state.h>

#include <climits>

namespace kinet {
namespace {

[[noreturn]] void wrong_type(DType type) { fail(current_call_site(), ": needs float32, got ", type, ". Use cast()."); }

// The CPU's kernels know float32 alone.
void require_float(const Tensor& tensor) {
  if (tensor.device().is_cuda() ? !is_computable(tensor.dtype()) : tensor.dtype() != DType::float32)
    wrong_type(tensor.dtype());
}

[[noreturn]] void wrong_strides(const Layout& layout, const char* wanted) {
  fail(current_call_site(), ": a ", layout.shape, " view with strides ", layout.strides, " is not ", wanted,
       ". Use a clone().");
}

}  // namespace

template <class T>
void Access<T>::require_plain() const {
  if (type_ != DType::float32) wrong_type(type_);
  if (fresh_)
    fail(current_call_site(), ": its kernel would add to a gradient that holds nothing. Use accumulate_into().");
}

template <class T>
Access<T>::operator T*() const {
  require_plain();
  if (data_ != nullptr && !layout_.is_dense()) wrong_strides(layout_, "dense");
  return data_;
}

template <class T>
Access<T>::operator kernels::Pixels<T>() const {
  require_plain();
  return operator kernels::Activations<T>();
}

template <class T>
Access<T>::operator kernels::Activations<T>() const {
  if (data_ == nullptr) return {};
  const auto pitch = layout_.pitch();
  if (!pitch || layout_.shape.rank() > 4) wrong_strides(layout_, "an image with evenly spaced pixels");
  const auto size = [&](int axis) {
    const int64_t length = -axis <= layout_.shape.rank() ? layout_.shape[axis] : 1;
    if (length > INT_MAX / 2) fail(current_call_site(), ": an axis of ", layout_.shape, " is too long");
    return static_cast<int>(length);
  };
  return {{data_, size(-4), size(-3), size(-2), size(-1), *pitch}, type_, fresh_};
}

template <class T>
kernels::Strided<T> Access<T>::broadcast(const Shape& shape) const {
  if (data_ == nullptr) return {};
  const auto layout = layout_.broadcast(shape);
  if (!layout) fail(current_call_site(), ": ", layout_.shape, " does not broadcast to ", shape);
  return {data_, shape, layout->strides, type_};
}

template class Access<float>;
template class Access<const float>;

Access<const float> read(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  require_float(tensor);
  Profiler::count_bytes(tensor.numel() * size_of(tensor.dtype()));
  return {static_cast<const float*>(tensor.read_bytes()), tensor.layout(), tensor.dtype()};
}

Access<float> write(const Tensor& tensor, bool fresh) {
  if (!tensor.defined()) return {};
  require_float(tensor);
  Profiler::count_bytes(tensor.numel() * size_of(tensor.dtype()));
  if (Tape& tape = Tape::current(); tape.anomaly_depth > 0) tape.unchecked.emplace_back(&current_call_site(), tensor);
  return {static_cast<float*>(tensor.write_bytes()), tensor.layout(), tensor.dtype(), fresh};
}

}  // namespace kinet
