#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/kernels/working_copy.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace kinet {

namespace {

struct WorkingCopy {
  Tensor values;
  kernels::WorkingCopy layout;      ///< Without its addresses.
  int64_t offset = 0;               ///< Of the part of the storage that it is made from.
  std::optional<uint64_t> version;  ///< Of the storage, when it was made.
};

// Threads may share a weight that they only read.
std::mutex& copies_mutex() {
  static std::mutex mutex;
  return mutex;
}

// The storage as [A, taps, B].
Shape in_three_axes(const Storage& storage) {
  const Shape& shape = storage.shape();
  return {shape[0], shape.numel() / shape[0] / shape[-1], shape[-1]};
}

// Counts the copy as made.
kernels::WorkingCopy order(const Storage& storage, WorkingCopy& copy) {
  copy.version = storage.version();
  kernels::WorkingCopy made = copy.layout;
  made.source = reinterpret_cast<const float*>(storage.read()) + copy.offset;
  made.data = static_cast<float*>(copy.values.write_bytes());
  made.type = copy.values.dtype();
  return made;
}

template <class Make>
Tensor up_to_date(const Tensor& weight, const WeightCache::Key& key, const Make& make) {
  if (weight.dtype() != DType::float32)
    fail(current_call_site(), ": needs float32, got ", weight.dtype(), ". Use cast().");
  Storage& storage = *weight.storage();
  const std::lock_guard lock(copies_mutex());
  const std::shared_ptr<WorkingCopy> copy =
      storage.cache().get(key, [&] { return std::make_shared<WorkingCopy>(make()); });
  if (copy->version != storage.version() || storage.is_exposed()) {
    const kernels::WorkingCopy single = order(storage, *copy);
    weight.stream().launch(kernels::RefreshCopies{nullptr, 1, single, single.pieces(), single.bytes()});
  }
  return copy->values;
}

Tensor cached_clone(const Tensor& weight) {
  if (weight.rank() != 4 || needs_grad(weight)) return clone(weight);
  const auto& [shape, strides, offset] = weight.layout();
  WeightCache::Key key{WeightCache::Form::dense, {offset}};
  std::copy(strides.begin(), strides.end(), std::copy(shape.begin(), shape.end(), key.variant.begin() + 1));
  return *weight.storage()->cache().get(key, [&] { return std::make_shared<Tensor>(clone(weight)); });
}

}  // namespace

Tensor dense_weight(const Tensor& weight) {
  return weight.layout().is_dense() ? to_float32(weight) : cached_clone(to_float32(weight));
}

Tensor copyable_weight(const Tensor& weight) {
  const Tensor wide = to_float32(weight);
  return !wide.defined() || can_have_working_copy(wide) ? wide : cached_clone(wide);
}

kernels::Packing packing_of(const Tensor& weight, bool training) {
  if (weight.device().is_cuda()) return {};
  return {&weight.storage()->cache(), !training};
}

bool can_have_working_copy(const Tensor& weight) {
  if (weight.rank() != 4 || weight.numel() == 0 || weight.dtype() != DType::float32 ||
      weight.storage()->shape().rank() < 2)
    return false;
  const Shape whole = in_three_axes(*weight.storage());
  const Layout all = Layout::dense({whole[0], weight.size(1), weight.size(2), whole[2]});
  const int64_t offset = weight.layout().offset;
  const int64_t a = offset / all.strides[0];
  const int64_t b = offset % all.strides[0];
  bool fits = weight.size(1) * weight.size(2) == whole[1] && b + weight.size(3) <= whole[2] &&
              a % kernels::vec8_size == 0 && b % kernels::vec8_size == 0;
  for (int axis = 0; axis < 4; ++axis)
    fits = fits && (weight.size(axis) == 1 || weight.layout().strides[axis] == all.strides[axis]);
  return fits;
}

Tensor working_copy(const Tensor& weight, DType type, bool swapped) {
  const Shape whole = in_three_axes(*weight.storage());
  const Tensor values =
      up_to_date(weight, {WeightCache::Form::working_copy, {static_cast<int64_t>(type), swapped ? 1 : 0}}, [&] {
        const Tensor made = empty_padded(swapped ? Shape{whole[2], whole[1], whole[0]} : whole, weight.stream(), type);
        const auto size = [&](int axis) { return static_cast<int>(made.size(axis)); };
        return WorkingCopy{made,
                           {.rows = size(0),
                            .taps = size(1),
                            .columns = size(2),
                            .swapped = swapped,
                            .pitch = static_cast<int>(made.layout().strides[1])}};
      });
  const int64_t a = weight.layout().offset / (whole[1] * whole[2]);
  const int64_t b = weight.layout().offset % whole[2];
  const Tensor part =
      values.slice(swapped ? 2 : 0, a, a + weight.size(0)).slice(swapped ? 0 : 2, b, b + weight.size(3));
  return part.reshape({part.size(0), weight.size(1), weight.size(2), part.size(2)});
}

Tensor packed_copy(const Tensor& weight, DType type, const kernels::PackedFilters& packed) {
  const auto& [first, second, third, fourth] = packed.source_channels;
  const WeightCache::Key key{
      WeightCache::Form::working_copy,
      {static_cast<int64_t>(type), packed.down.transposed ? 3 : 2, weight.layout().offset, packed.taps, packed.groups,
       packed.step_slices, packed.down.size, packed.down.stride, packed.down.tap_step, packed.down.padding,
       packed.across.padding, packed.out_channels, first, second, third, fourth}};
  if (packed.vec8s() > INT32_MAX) fail(current_call_site(), ": its weight is too large for 16 bits. Use tf32.");
  return up_to_date(weight, key, [&] {
    const Shape whole = in_three_axes(*weight.storage());
    return WorkingCopy{Tensor::empty({1, 1, packed.vec8s(), kernels::vec8_size}, weight.stream(), type),
                       {.rows = static_cast<int>(weight.size(0)),
                        .taps = static_cast<int>(whole[1]),
                        .columns = static_cast<int>(weight.size(3)),
                        .pitch = static_cast<int>(whole[2]),
                        .packed = packed},
                       weight.layout().offset};
  });
}

bool WorkingCopyRefresher::prepare(const std::vector<Tensor>& weights) {
  std::vector<kernels::WorkingCopy> list;
  std::vector<const void*> addresses;
  pieces_ = bytes_ = 0;
  for (const std::lock_guard lock(copies_mutex()); const Tensor& weight : weights) {
    Storage& storage = *weight.storage();
    for (WorkingCopy* copy : storage.cache().all<WorkingCopy>(WeightCache::Form::working_copy)) {
      kernels::WorkingCopy& entry = list.emplace_back(order(storage, *copy));
      entry.first_piece = std::exchange(pieces_, pieces_ + entry.pieces());
      bytes_ += entry.bytes();
      addresses.insert(addresses.end(), {entry.source, entry.data});
    }
  }
  if (addresses == listed_) return false;
  list_ = Tensor::from_bytes(list.data(), {std::ssize(list), sizeof(list[0])}, DType::uint8, weights.front().stream());
  listed_ = std::move(addresses);
  return true;
}

void WorkingCopyRefresher::launch() const {
  if (listed_.empty()) return;
  const Op op("refresh working copies", list_.stream());
  op.run(kernels::RefreshCopies{.list = static_cast<const kernels::WorkingCopy*>(list_.read_bytes()),
                                .count = static_cast<int>(list_.size(0)),
                                .pieces = pieces_,
                                .bytes = bytes_});
}

}  // namespace kinet
