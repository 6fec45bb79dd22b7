#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/storage.h>

#include <map>
#include <span>
#include <string>
#include <vector>

namespace kinet {

class Tensor;
// Autograd defines these two.
struct Gradient;
struct TapeNode;

/// What autograd knows of a tensor and its views. It lives as long as they do, whereas the tape may hold their storage
/// longer.
struct AutogradState {
  std::shared_ptr<Gradient> gradient;  ///< Null unless a gradient flows to the tensor.
  std::shared_ptr<TapeNode> history;   ///< The last recorded op that wrote to it.
  /// Set with `gradient`. It records a `copy_to`.
  void (*record_copy)(const Tensor& source, const Tensor& copy) = nullptr;
};

/// A strided view of a storage. Activations are [N, H, W, C].
///
/// A `Tensor` is a handle: copying it or assigning to it moves no data, and `const` protects only the handle.
/// Views share their storage's memory, version counter and gradient.
class KINET_API Tensor {
 public:
  /// No tensor. Ops take it for an optional input that is left out.
  Tensor() = default;
  /// It shares no gradient with other tensors of that storage.
  Tensor(std::shared_ptr<Storage> storage, const Layout& layout)
      : storage_(std::move(storage)), autograd_(std::make_shared<AutogradState>()), layout_(layout) {}

  /// Uninitialised.
  static Tensor empty(const Shape& shape, const Stream& stream = {}, DType dtype = DType::float32);
  /// A copy of `values`, in row-major order.
  static Tensor from(std::span<const float> values, const Shape& shape, const Stream& stream = {});
  /// A copy of `shape.numel()` elements of `dtype` in host memory.
  static Tensor from_bytes(const void* elements, const Shape& shape, DType dtype, const Stream& stream = {});

  /// The caller's own dense memory on the stream's device, with no copy. It must stay until the tensor and its views
  /// are gone and the stream has done its work. kinet caches nothing that it makes from it, so the caller may change it
  /// between ops, but the version counts only kinet's writes.
  static Tensor borrow(void* elements, const Shape& shape, DType dtype = DType::float32, const Stream& stream = {});

  bool defined() const { return storage_ != nullptr; }
  const Shape& shape() const { return layout_.shape; }
  const Layout& layout() const { return layout_; }
  int rank() const { return shape().rank(); }
  int64_t size(int axis) const { return shape()[axis]; }
  int64_t numel() const { return shape().numel(); }
  DType dtype() const { return storage()->dtype(); }
  const Stream& stream() const { return storage()->stream(); }
  Device device() const { return stream().device(); }
  uint64_t version() const { return storage()->version(); }
  /// Throws if the tensor is not defined.
  const std::shared_ptr<Storage>& storage() const;
  AutogradState& autograd() const;

  // Views. Ranges exclude their end.
  Tensor slice(int axis, int64_t begin, int64_t end) const { return view(layout_.slice(axis, begin, end)); }
  Tensor channels(int64_t begin, int64_t end) const { return slice(-1, begin, end); }
  Tensor last_channels(int64_t count) const { return channels(size(-1) - count, size(-1)); }
  /// Swaps two axes.
  Tensor transpose(int first, int second) const;
  /// Adds an axis of size 1, which then has that number.
  Tensor unsqueeze(int axis) const;
  /// Drops `axis`.
  Tensor select(int axis, int64_t index) const { return view(layout_.select(axis, index)); }
  Tensor permute(const Shape& axes) const { return view(layout_.permute(axes)); }
  /// Never copies: throws if the strides do not allow the shape. One size may be -1, for whatever is left.
  Tensor reshape(const Shape& shape) const;
  /// The same memory as a constant: no gradient flows through reads of the result.
  Tensor detach() const;
  bool is_detached() const { return detached_; }
  /// For `require_grad`: this handle keeps its memory and version counter, but no longer shares its base's gradient.
  void separate_gradient() const { autograd_ = std::make_shared<AutogradState>(); }

  // Reading on the host. These wait for the stream, and are not recorded on the tape.
  /// Writes the elements to `out` in row-major order, converted to `dtype`.
  void copy_to_host(void* out, DType dtype) const;
  std::vector<float> to_vector() const;
  /// The value of a one-element tensor.
  float item() const;
  /// A dense copy on another stream. A gradient passes back through it.
  Tensor copy_to(const Stream& stream) const;

  /// The first element, in the device's memory.
  const void* read_bytes() const;
  /// A mutable pointer to the first element. It raises the version. The tape learns of the write but cannot
  /// differentiate it.
  void* write_bytes(SourceLine where = SourceLine::here()) const;
  /// `write_bytes` for a pointer that is not used after the next op. Only then may kernels cache what they make of a
  /// weight.
  void* write_bytes_once(SourceLine where = SourceLine::here()) const;

 private:
  Tensor view(const Layout& layout) const;

  std::shared_ptr<Storage> storage_;
  mutable std::shared_ptr<AutogradState> autograd_;
  Layout layout_;
  bool detached_ = false;
};

/// A tensor as an argument of an op, with the line of the call. Errors in backward name that line.
struct Traced : Tensor {
  // NOLINTNEXTLINE(google-explicit-constructor): callers give a plain tensor.
  Traced(const Tensor& tensor, SourceLine line = SourceLine::here()) : Tensor(tensor), where(line) {}
  Traced(const Traced&) = delete;

  SourceLine where;
};

using NamedTensors = std::map<std::string, Tensor>;

/// Counts this thread's `NoGrad`s. Above 0, a new view of a tensor that has a gradient is detached, as in PyTorch.
int& detaching_depth();

/// Whether the two share an element.
KINET_API bool overlaps(const Tensor& a, const Tensor& b);

/// Whether no element is NaN or infinite. Reads the tensor on the host.
KINET_API bool all_finite(const Tensor& tensor);

}  // namespace kinet
