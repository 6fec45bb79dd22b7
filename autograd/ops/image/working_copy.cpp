#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/image/working_copy.h>
#include <kinet/kernels/working_copy.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

namespace kinet {

struct WorkingCopies {
  struct Copy {
    bool swapped;
    Tensor values;                    ///< [rows, taps, columns]
    std::optional<uint64_t> version;  ///< Of the storage, when it was made.
  };
  std::list<Copy> all;
};

namespace {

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
kernels::WorkingCopy order(const Storage& storage, WorkingCopies::Copy& copy) {
  const Tensor& values = copy.values;
  copy.version = storage.version();
  return {.source = reinterpret_cast<const float*>(storage.read()),
          .rows = static_cast<int>(values.size(0)),
          .taps = static_cast<int>(values.size(1)),
          .columns = static_cast<int>(values.size(2)),
          .swapped = copy.swapped,
          .data = static_cast<float*>(values.write_bytes()),
          .type = values.dtype(),
          .pitch = static_cast<int>(values.layout().strides[1])};
}

}  // namespace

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
              a % kernels::octet_size == 0 && b % kernels::octet_size == 0;
  for (int axis = 0; axis < 4; ++axis)
    fits = fits && (weight.size(axis) == 1 || weight.layout().strides[axis] == all.strides[axis]);
  return fits;
}

Tensor working_copy(const Tensor& weight, DType type, bool swapped) {
  if (weight.dtype() != DType::float32)
    fail(current_call_site(), ": needs float32, got ", weight.dtype(), ". Use cast().");
  Storage& storage = *weight.storage();
  const Shape whole = in_three_axes(storage);
  const std::lock_guard lock(copies_mutex());
  if (!storage.working_copies()) storage.working_copies() = std::make_shared<WorkingCopies>();
  auto& copies = storage.working_copies()->all;
  auto copy = std::find_if(copies.begin(), copies.end(),
                           [&](const auto& each) { return each.swapped == swapped && each.values.dtype() == type; });
  if (copy == copies.end()) {
    const Shape shape = swapped ? Shape{whole[2], whole[1], whole[0]} : whole;
    copy = copies.insert(copy, {swapped, empty_padded(shape, weight.stream(), type)});
  }
  if (copy->version != storage.version() || storage.is_exposed()) {
    const kernels::WorkingCopy single = order(storage, *copy);
    weight.stream().launch(kernels::RefreshCopies{nullptr, 1, single, single.pieces(), single.bytes()});
  }
  const int64_t a = weight.layout().offset / (whole[1] * whole[2]);
  const int64_t b = weight.layout().offset % whole[2];
  const Tensor part =
      copy->values.slice(swapped ? 2 : 0, a, a + weight.size(0)).slice(swapped ? 0 : 2, b, b + weight.size(3));
  return part.reshape({part.size(0), weight.size(1), weight.size(2), part.size(2)});
}

bool WorkingCopyRefresher::prepare(const std::vector<Tensor>& weights) {
  std::vector<kernels::WorkingCopy> list;
  std::vector<const void*> addresses;
  pieces_ = bytes_ = 0;
  for (const std::lock_guard lock(copies_mutex()); const Tensor& weight : weights) {
    Storage& storage = *weight.storage();
    if (!storage.working_copies()) continue;
    for (WorkingCopies::Copy& copy : storage.working_copies()->all) {
      kernels::WorkingCopy& entry = list.emplace_back(order(storage, copy));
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
