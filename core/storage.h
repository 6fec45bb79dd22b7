#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/call_site.h>
#include <kinet/core/base/dtype.h>
#include <kinet/core/base/layout.h>
#include <kinet/core/stream.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

namespace kinet {

class Derived;
// These three are defined by autograd.
struct Gradient;
struct TapeNode;
struct WorkingCopies;

/// The memory behind a tensor and all its views, with their version counter.
class KINET_API Storage {
 public:
  struct Write {
    uint64_t version;  ///< The version that this write made.
    Layout region;
    CallSite site;
  };

  Storage(Stream stream, const Shape& shape, DType dtype);
  /// Over memory that stays the caller's.
  Storage(Stream stream, const Shape& shape, DType dtype, void* borrowed);
  /// Another name for the memory of `origin`, with its version counter, but with a gradient of its own.
  explicit Storage(const std::shared_ptr<Storage>& origin);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// A storage for tensors to hold. When the last of them goes, so does its `history`.
  static std::shared_ptr<Storage> make(const Stream& stream, const Shape& shape, DType dtype);
  static std::shared_ptr<Storage> make(const Stream& stream, const Shape& shape, DType dtype, void* borrowed);
  /// A hold on the values alone, for the tape: the history may need this storage, and must not keep itself alive.
  static std::shared_ptr<Storage> values_of(const std::shared_ptr<Storage>& storage);

  const Stream& stream() const { return stream_; }
  /// The shape that it was made with.
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  uint64_t version() const { return origin_ ? origin_->version_ : version_; }
  bool shares_memory_with(const Storage& other) const { return &self() == &other.self(); }

  const std::byte* read() const;
  /// The only way to a mutable pointer. Raises the version, and while watched, logs the write.
  std::byte* write(const Layout& region, const CallSite& site);

  /// Until the next write, reading it throws, and names it as a parameter that has no values.
  void leave_unset(LayerName name) { unset_ = name.c_str(); }
  /// Says that the application has a pointer through which it may write at any time. Nothing is then cached.
  void expose();
  bool is_exposed() const { return self().exposed_; }

  /// Autograd watches a storage for as long as it holds a saved view of it.
  void watch() { ++(origin_ ? *origin_ : *this).watchers_; }
  void unwatch();
  /// The first logged write after `version` that touched `view`, or null.
  const Write* first_overwrite(const Layout& view, uint64_t version) const;

  /// Gives a storage like this one, with the same values.
  using Remake = std::function<std::shared_ptr<Storage>()>;
  /// Lets the memory go once only the tape holds the values. `depth` counts the remakes that this one may set off.
  void allow_dropping(Remake remake, int depth);
  int remake_depth() const { return remake_depth_; }
  /// Brings the values back if they were dropped, and keeps them from then on.
  void keep();
  /// The same if they are still there, and otherwise nothing.
  void keep_unless_dropped();

  /// Moves the contents into `block`, from element `offset` on. The version counter stays this storage's own.
  void move_into(std::shared_ptr<Storage> block, int64_t offset);

  /// Gives up its memory for that of `other`, a storage like it on the same device that nothing writes any more.
  void share(std::shared_ptr<Storage> other);

  /// What kernels have made from the contents, such as packed weights. A write drops it.
  Derived& derived();

  /// The copies of a weight that kernels read. Unlike `derived()`, they keep their addresses after a write.
  std::shared_ptr<WorkingCopies>& working_copies() { return origin_ ? origin_->working_copies_ : working_copies_; }

  /// Null unless a gradient flows to this storage.
  const std::shared_ptr<Gradient>& gradient() const { return gradient_; }
  void set_gradient(std::shared_ptr<Gradient> gradient) { gradient_ = std::move(gradient); }

  /// The last recorded op that wrote to it. Each op holds those that it depends on.
  const std::shared_ptr<TapeNode>& history() const { return history_; }
  void set_history(std::shared_ptr<TapeNode> node) { history_ = std::move(node); }

 private:
  static std::shared_ptr<Storage> hold(const std::shared_ptr<Storage>& values);
  void release();
  void drop();
  const Storage& self() const { return origin_ ? *origin_ : *this; }

  Stream stream_;
  Shape shape_;
  DType dtype_;
  std::shared_ptr<MemoryPool> pool_;  // Null if `data_` is not its own.
  std::byte* data_;
  std::shared_ptr<Storage> block_;  // Owns `data_` if set.
  uint64_t version_ = 0;
  std::atomic<int> watchers_ = 0;
  const char* unset_ = nullptr;
  bool exposed_ = false;
  std::shared_ptr<Storage> origin_;  // If set, it has the memory and all that goes with that.
  std::weak_ptr<Storage> values_;
  std::shared_ptr<TapeNode> history_;
  std::vector<Write> writes_;
  std::shared_ptr<Gradient> gradient_;
  std::unique_ptr<Derived> derived_;
  std::shared_ptr<WorkingCopies> working_copies_;
  Remake remake_;
  std::atomic<int> remake_depth_ = 0;  // 0 without a remake.
};

}  // namespace kinet
