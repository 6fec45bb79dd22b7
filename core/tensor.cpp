#include <kinet/core/base/error.h>
#include <kinet/core/base/walk.h>
#include <kinet/core/tensor.h>

#include <kinet/core/foreign.h>
#include <algorithm>

namespace kinet {

Tensor Tensor::empty(const Shape& shape, const Stream& stream, DType dtype) {
  return {std::make_shared<Storage>(stream, shape, dtype), Layout::dense(shape)};
}

Tensor Tensor::from(std::span<const float> values, const Shape& shape, const Stream& stream) {
  if (std::ssize(values) != shape.numel())
    fail("a ", shape, " tensor needs ", shape.numel(), " values, got ", values.size());
  return from_bytes(values.data(), shape, DType::float32, stream);
}

Tensor Tensor::from_bytes(const void* elements, const Shape& shape, DType dtype, const Stream& stream) {
  Tensor tensor = empty(shape, stream, dtype);
  stream.copy(tensor.write_bytes_once(), elements, shape.numel() * size_of(dtype));
  stream.synchronize();  // If `elements` is pinned, the copy may not have begun.
  return tensor;
}

Tensor Tensor::borrow(void* elements, const Shape& shape, DType dtype, const Stream& stream) {
  const Device device = stream.device();
  // A GPU's kernels read 128 bits at a time.
  const int alignment = device.is_cuda() ? 16 : size_of(dtype);
  if (shape.numel() == 0) return empty(shape, stream, dtype);
  if (elements == nullptr) fail("borrow: the pointer is null. Give the memory of a ", shape, " tensor.");
  if (reinterpret_cast<uintptr_t>(elements) % alignment != 0)
    fail("borrow: ", dtype, " on ", device, " must start at a multiple of ", alignment,
         " bytes. Align it, or copy it.");
  if (device.is_cuda() && !can_reach(device, elements))
    fail("borrow: the pointer is not in the memory of ", device, ". Give the device that holds it.");
  return {std::make_shared<Storage>(stream, shape, dtype, elements), Layout::dense(shape)};
}

const std::shared_ptr<Storage>& Tensor::storage() const {
  if (!storage_) fail(current_call_site(), " was given a tensor that holds nothing");
  return storage_;
}

AutogradState& Tensor::autograd() const {
  storage();  // It throws if the tensor is not defined.
  return *autograd_;
}

Tensor Tensor::view(const Layout& layout) const {
  Tensor result = *this;
  result.layout_ = layout;
  result.detached_ = detached_ || (autograd().gradient && detaching_depth() > 0);
  return result;
}

Tensor Tensor::reshape(const Shape& shape) const {
  const auto layout = layout_.reshape(shape);
  if (!layout)
    fail("reshape: a ", layout_.shape, " view with strides ", layout_.strides, " cannot be seen as ", shape,
         ". Reshape a clone().");
  return view(*layout);
}

Tensor Tensor::transpose(int first, int second) const {
  Layout swapped = layout_;
  std::swap(swapped.shape[first], swapped.shape[second]);
  std::swap(swapped.strides[first], swapped.strides[second]);
  return view(swapped);
}

Tensor Tensor::unsqueeze(int axis) const {
  Shape wider = shape();
  wider.push_back(1);
  for (int i = rank(); i > wider.index(axis); --i) std::swap(wider[i], wider[i - 1]);
  return reshape(wider);
}

Tensor Tensor::detach() const {
  Tensor result = *this;
  result.detached_ = true;
  return result;
}

void Tensor::copy_to_host(void* out, DType dtype) const {
  if (layout_.is_dense() && dtype == this->dtype()) {
    stream().copy(out, read_bytes(), numel() * size_of(dtype));
    stream().synchronize();
    return;
  }
  const void* elements = read_bytes();
  std::vector<std::byte> downloaded;
  if (device().is_cuda()) {
    downloaded.resize(layout_.span() * size_of(this->dtype()));
    stream().copy(downloaded.data(), elements, downloaded.size());
    stream().synchronize();
    elements = downloaded.data();
  }
  const Walk<1> walk(shape(), {layout_.strides});
  const auto convert = [&](auto from, auto to) {
    int64_t next = 0;
    walk.for_runs(0, walk.count, [&, step = walk.stride[0][0]](auto first, int64_t length) {
      for (int64_t i = 0; i < length; ++i) convert_element(elements, from, first.of[0] + i * step, out, to, next + i);
      next += length;
    });
  };
  // Weights are reordered here as they are loaded. With their types known, the loops have no branch.
  constexpr std::integral_constant<DType, DType::float32> single;
  constexpr std::integral_constant<DType, DType::float16> half;
  if (dtype == single && this->dtype() == single) return convert(single, single);
  dtype == single&& this->dtype() == half ? convert(half, single) : convert(this->dtype(), dtype);
}

std::vector<float> Tensor::to_vector() const {
  std::vector<float> values(numel());
  copy_to_host(values.data(), DType::float32);
  return values;
}

float Tensor::item() const {
  if (numel() != 1) fail("item: the tensor is ", shape(), ", not a single number");
  return to_vector().front();
}

Tensor Tensor::copy_to(const Stream& stream) const {
  Tensor out;
  if (stream.device().is_cuda()) {
    const Tensor host = device().is_cuda() || !layout_.is_dense() ? detach().copy_to(Device::cpu()) : *this;
    out = from_bytes(host.read_bytes(), shape(), dtype(), stream);
  } else {
    out = empty(shape(), stream, dtype());
    copy_to_host(out.write_bytes_once(), dtype());
  }
  if (autograd_->gradient) autograd_->record_copy(*this, out);
  return out;
}

const void* Tensor::read_bytes() const { return storage()->read() + layout_.offset * size_of(dtype()); }

void* Tensor::write_bytes(SourceLine where) const {
  if (current_call_site().op == nullptr) storage()->expose();
  return write_bytes_once(where);
}

void* Tensor::write_bytes_once(SourceLine where) const {
  const CallSite& op = current_call_site();
  std::byte* base = op.op != nullptr ? storage()->write(layout_, op) : storage()->write(layout_, {.source = where});
  return base + layout_.offset * size_of(dtype());
}

int& detaching_depth() {
  thread_local int depth = 0;
  return depth;
}

bool overlaps(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() && a.storage() == b.storage() && overlaps(a.layout(), b.layout());
}

bool all_finite(const Tensor& tensor) {
  const std::vector<float> values = tensor.to_vector();
  // A search that may end early is not vectorised.
  return std::count_if(values.begin(), values.end(), [](float value) { return !std::isfinite(value); }) == 0;
}

}  // namespace kinet
