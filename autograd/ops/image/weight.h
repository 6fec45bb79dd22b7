#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>
#include <kinet/kernels/conv_tiles.h>

#include <vector>

// Parameters are float32 and in the authors' order, but tensor cores want 16 bits and a depthwise kernel wants the
// channels last. So a weight's storage keeps working copies, each made again in the same place after the weight
// changes.

namespace kinet {

/// `dense(weight)`. Unless that is recorded, the copy is kept until the weight changes.
Tensor dense_weight(const Tensor& weight);

/// A form of the weight that `working_copy` takes. Most views of a parameter need no copy.
Tensor copyable_weight(const Tensor& weight);

kernels::Packing packing_of(const Tensor& weight, bool training);

/// Whether `weight`, [A, height, width, B] in float32, is its whole storage or an aligned range of its A and B axes.
KINET_API bool can_have_working_copy(const Tensor& weight);

/// A `copyable_weight` in `type`, as [B, height, width, A] if `swapped`. It is up to date, and carries no gradient.
KINET_API Tensor working_copy(const Tensor& weight, DType type, bool swapped);

/// The same in the order that a tile of a convolution reads.
Tensor packed_copy(const Tensor& weight, DType type, const kernels::PackedFilters& packed);

/// Brings the working copies of many weights up to date in one launch. An optimiser must do so after its step: a
/// replayed graph reads the copies without asking for them.
class KINET_API WorkingCopyRefresher {
 public:
  /// The host's part, after the weights' versions have risen. Returns whether `launch` now differs from the last one.
  bool prepare(const std::vector<Tensor>& weights);
  void launch() const;

 private:
  std::vector<const void*> listed_;  // The addresses in `list_`.
  Tensor list_;
  int64_t pieces_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace kinet
