#pragma once

#include <kinet/autograd/region.h>
#include <kinet/core/tensor.h>

#include <atomic>
#include <mutex>

namespace kinet {

/// A part of a gradient, for a kernel that writes all its elements.
struct Destination {
  Tensor tensor;
  bool fresh = false;  ///< It holds nothing yet: the kernel must overwrite it, and otherwise add to it.
};

/// A storage's gradient, in the storage's shape and type. It does not hold the storage, so values that no op saved are
/// freed before backward.
///
/// A gradient starts as zeros, but they are written only when something reads them. Its first writer usually
/// overwrites it instead.
struct Gradient {
  Stream stream;
  Shape shape;
  DType dtype = DType::float32;
  /// What only a leaf has: a tensor that collects its gradient, and that threads may share.
  struct Leaf {
    std::recursive_mutex mutex;    ///< Held by an op that adds to it.
    std::atomic<int> readers = 0;  ///< Recorded ops that may still do so.
    int64_t elements = 0;          ///< Fewer than the storage has, if the leaf is a slice.
    bool frozen = false;
    uint64_t blank_version = 0;  ///< Of the buffer, when it was last made zero.
  };
  std::unique_ptr<Leaf> leaf;
  Tensor buffer;     ///< Made when a gradient first arrives.
  Region unwritten;  ///< The part of it that stands for zeros. A leaf has none.

  std::vector<std::pair<Layout, Tensor>> retained = {};  ///< What `retain_grad` keeps of some views.

  bool is_frozen() const { return leaf && leaf->frozen; }
  /// For a leaf: whether anything has written to it since it was made zero.
  bool was_reached() const { return buffer.defined() && buffer.version() != leaf->blank_version; }
  /// Whether all of it stands for zeros.
  bool is_blank() const { return !buffer.defined() || unwritten.volume() == shape.numel(); }

  /// To read, or to add to.
  Tensor view(const Layout& layout);
  /// For a kernel that writes each element once.
  Destination claim(const Layout& layout);
  /// Makes that part zero.
  void reset(const Layout& layout);
  /// Whether `other`, which nothing else needs, can become the buffer: `layout` of it is all that this holds so far.
  bool can_adopt(const Tensor& other, const Layout& layout) const;
  void adopt(const Tensor& other);
};

}  // namespace kinet
