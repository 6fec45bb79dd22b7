#include <kinet/core/base/error.h>
#include <kinet/core/storage.h>
#include <kinet/core/stream_backend.h>
#include <mutex>
#include <utility>

namespace kinet {
namespace {

size_t byte_size(const Shape& shape, DType dtype) {
  if (shape.numel() > int64_t{1} << 56) fail<OutOfMemory>("out of memory: no machine holds a ", shape, " tensor.");
  return static_cast<size_t>(shape.numel()) * size_of(dtype);
}

}  // namespace

Storage::Storage(Stream stream, const Shape& shape, DType dtype)
    : stream_(std::move(stream)),
      shape_(shape),
      dtype_(dtype),
      pool_(stream_.backend().shared_pool()),
      data_(static_cast<std::byte*>(pool_->allocate(byte_size(shape, dtype)))) {}

Storage::Storage(Stream stream, const Shape& shape, DType dtype, void* borrowed)
    : stream_(std::move(stream)), shape_(shape), dtype_(dtype), data_(static_cast<std::byte*>(borrowed)) {
  expose();
}

Storage::~Storage() { release(); }

void Storage::release() {
  if (pool_) std::exchange(pool_, nullptr)->release(data_);
}

const std::byte* Storage::read() const {
  if (unset_ != nullptr) {
    fail("the parameter ", unset_,
         " has no values, since its model was made without a seed. Load weights, or give a seed.");
  }
  return data_;
}

std::byte* Storage::write(const Layout& region, const CallSite& site) {
  ++version_;
  unset_ = nullptr;
  cache_.invalidate();
  if (const std::shared_ptr<WriteLog> log = log_.lock()) log->push_back({version_, region, site});
  return data_;
}

std::shared_ptr<const Storage::WriteLog> Storage::watch() {
  static std::mutex mutex;  // Threads may share a parameter.
  const std::lock_guard lock(mutex);
  std::shared_ptr<WriteLog> log = log_.lock();
  if (!log) log_ = log = std::make_shared<WriteLog>();
  return log;
}

void Storage::move_into(std::shared_ptr<Storage> block, int64_t offset) {
  if (block->stream_ != stream_ || block->dtype_ != dtype_)
    fail("a tensor can only move into a block of its own stream and type");
  const Layout place = Layout::dense({block->shape_.numel()}).slice(0, offset, offset + shape_.numel());
  std::byte* target = block->write(place, current_call_site()) + offset * size_of(dtype_);
  stream_.copy(target, data_, byte_size(shape_, dtype_));
  release();
  data_ = target;
  block_ = std::move(block);
}

void Storage::share(std::shared_ptr<Storage> other) {
  if (other->stream_.device() != stream_.device() || other->shape_ != shape_ || other->dtype_ != dtype_)
    fail("a tensor can only share the memory of one of its own device, shape and type");
  write(Layout::dense(shape_), current_call_site());
  release();
  data_ = other->data_;
  block_ = std::move(other);
}

}  // namespace kinet
