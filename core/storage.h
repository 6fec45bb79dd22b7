#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/call_site.h>
#include <kinet/core/base/dtype.h>
#include <kinet/core/base/layout.h>
#include <kinet/core/stream.h>
#include <kinet/core/weight_cache.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace kinet {

/// The memory behind a tensor and all its views, with their version counter.
class KINET_API Storage {
 public:
  struct Write {
    uint64_t version;  ///< The version that this write made.
    Layout region;
    CallSite site;
  };
  using WriteLog = std::vector<Write>;

  Storage(Stream stream, const Shape& shape, DType dtype);
  /// Over memory that stays the caller's.
  Storage(Stream stream, const Shape& shape, DType dtype, void* borrowed);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  const Stream& stream() const { return stream_; }
  /// The shape that it was made with.
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  uint64_t version() const { return version_; }

  const std::byte* read() const;
  /// The only way to a mutable pointer. It raises the version and invalidates the cache.
  std::byte* write(const Layout& region, const CallSite& site);
  /// Writes are logged for as long as anyone holds the result. Autograd does so for the tensors that it saves.
  std::shared_ptr<const WriteLog> watch();
  WeightCache& cache() { return cache_; }

  /// Until the next write, reading it throws, and names it as a parameter that has no values.
  void leave_unset(LayerName name) { unset_ = name.c_str(); }
  /// Says that the application has a pointer through which it may write at any time. Nothing is then cached.
  void expose() { cache_.disable(); }
  bool is_exposed() const { return cache_.is_disabled(); }

  /// Moves the contents into `block`, from element `offset` on. The version counter stays this storage's own.
  void move_into(std::shared_ptr<Storage> block, int64_t offset);
  /// Gives up its memory for that of `other`, a storage like it on the same device that nothing writes any more.
  void share(std::shared_ptr<Storage> other);

 private:
  void release();

  Stream stream_;
  Shape shape_;
  DType dtype_;
  std::shared_ptr<MemoryPool> pool_;  // Null if `data_` is not its own.
  std::shared_ptr<Storage> block_;    // Owns `data_` if set.
  std::byte* data_;
  uint64_t version_ = 0;
  std::weak_ptr<WriteLog> log_;
  const char* unset_ = nullptr;
  WeightCache cache_;
};

}  // namespace kinet
