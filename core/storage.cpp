#include <kinet/core/base/error.h>
#include <kinet/core/derived.h>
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

// One thread may let go of a tensor while another runs backward.
std::mutex dropping;

}  // namespace

Storage::Storage(Stream stream, const Shape& shape, DType dtype)
    : stream_(std::move(stream)),
      shape_(shape),
      dtype_(dtype),
      pool_(stream_.backend().shared_pool()),
      data_(static_cast<std::byte*>(pool_->allocate(byte_size(shape, dtype)))) {}

Storage::Storage(const std::shared_ptr<Storage>& origin)
    : stream_(origin->stream_),
      shape_(origin->shape_),
      dtype_(origin->dtype_),
      data_(nullptr),
      origin_(origin->origin_ ? origin->origin_ : values_of(origin)) {
  origin_->keep();
}

Storage::Storage(Stream stream, const Shape& shape, DType dtype, void* borrowed)
    : stream_(std::move(stream)),
      shape_(shape),
      dtype_(dtype),
      data_(static_cast<std::byte*>(borrowed)),
      exposed_(true) {}

Storage::~Storage() { release(); }

void Storage::release() {
  if (pool_) std::exchange(pool_, nullptr)->release(data_);
}

std::shared_ptr<Storage> Storage::make(const Stream& stream, const Shape& shape, DType dtype) {
  return hold(std::make_shared<Storage>(stream, shape, dtype));
}

std::shared_ptr<Storage> Storage::make(const Stream& stream, const Shape& shape, DType dtype, void* borrowed) {
  return hold(std::make_shared<Storage>(stream, shape, dtype, borrowed));
}

std::shared_ptr<Storage> Storage::hold(const std::shared_ptr<Storage>& values) {
  values->values_ = values;
  return {values.get(), [held = values](Storage* storage) mutable {
            storage->drop();
            storage->history_.reset();
            held.reset();
          }};
}

std::shared_ptr<Storage> Storage::values_of(const std::shared_ptr<Storage>& storage) {
  const std::shared_ptr<Storage> values = storage->values_.lock();
  return values ? values : storage;
}

const std::byte* Storage::read() const {
  if (self().unset_ != nullptr) {
    fail("the parameter ", self().unset_,
         " has no values, since its model was made without a seed. Load weights, or give a seed.");
  }
  return self().data_;
}

std::byte* Storage::write(const Layout& region, const CallSite& site) {
  if (origin_) return origin_->write(region, site);
  keep();
  ++version_;
  unset_ = nullptr;
  derived_.reset();
  if (watchers_ > 0) writes_.push_back({version_, region, site});
  return data_;
}

void Storage::expose() {
  Storage& own = origin_ ? *origin_ : *this;
  own.keep();
  own.exposed_ = true;
}

void Storage::allow_dropping(Remake remake, int depth) {
  remake_ = std::move(remake);
  remake_depth_ = depth;
}

void Storage::drop() {
  if (remake_depth_ == 0) return;
  const std::lock_guard lock(dropping);
  if (remake_depth_ == 0) return;
  release();
  data_ = nullptr;
}

void Storage::keep() {
  if (remake_depth_ == 0) return;
  Remake spent;
  std::unique_lock lock(dropping);
  if (!pool_) {
    lock.unlock();
    const std::shared_ptr<Storage> made = remake_();
    lock.lock();
    std::swap(pool_, made->pool_);
    std::swap(data_, made->data_);
  }
  remake_depth_ = 0;
  spent.swap(remake_);
}

void Storage::keep_unless_dropped() {
  Remake spent;
  const std::lock_guard lock(dropping);
  if (!pool_) return;
  remake_depth_ = 0;
  spent.swap(remake_);
}

Derived& Storage::derived() {
  if (origin_) return origin_->derived();
  static std::mutex creation;  // Threads may share a tensor that they only read.
  const std::lock_guard lock(creation);
  if (!derived_) derived_ = std::make_unique<Derived>(!exposed_);
  return *derived_;
}

void Storage::unwatch() {
  if (origin_) return origin_->unwatch();
  if (--watchers_ == 0 && !writes_.empty()) writes_.clear();
}

const Storage::Write* Storage::first_overwrite(const Layout& view, uint64_t version) const {
  for (const Write& write : self().writes_) {
    if (write.version > version && overlaps(write.region, view)) return &write;
  }
  return nullptr;
}

void Storage::move_into(std::shared_ptr<Storage> block, int64_t offset) {
  if (origin_) return origin_->move_into(std::move(block), offset);
  if (block->stream_ != stream_ || block->dtype_ != dtype_)
    fail("a tensor can only move into a block of its own stream and type");
  keep();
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
  data_ = other->self().data_;
  block_ = std::move(other);
}

}  // namespace kinet
