#pragma once

#include <kinet/core/base/api.h>
#include <kinet/layers/parameters.h>

namespace kinet {

/// Moves a model's weights into one block and their gradients into another, so that the optimiser is one kernel and
/// a reduction is one range. Each parameter keeps its own version counter. All of a model's optimisers share the
/// blocks.
///
/// The gradients' block starts with a header, which is summed over the replicas along with them.
class KINET_API FlatParameters {
 public:
  static constexpr int64_t loss_slots = 16;

  explicit FlatParameters(const Parameters& parameters);

  const std::vector<Parameter>& list() const { return list_; }
  const Tensor& weights() const { return weights_; }

  /// The header, then the gradients.
  const Tensor& gradient_block() const { return gradient_block_; }
  /// The start of the header: the step's loss, then its terms.
  Tensor losses() const { return gradient_block_.slice(0, 0, loss_slots); }
  /// The rest of the header: per parameter, not 0 if a gradient has reached it.
  Tensor reached() const { return gradient_block_.slice(0, loss_slots, loss_slots + std::ssize(list_)); }
  /// The gradients, laid out as `weights()` is.
  Tensor gradients() const { return gradient_block_.slice(0, header_, gradient_block_.size(0)); }

  /// Where parameter `index` starts in `weights()`. With the number of parameters, the end.
  int64_t offset(size_t index) const { return offsets_.at(index); }
  int64_t header_size() const { return header_; }
  /// The part of `block`, which is laid out as `weights()` is, that goes with a parameter.
  Tensor part(const Tensor& block, size_t index) const;

  /// Zeroes the header and the gradients.
  void zero_gradients() const;
  /// Per parameter, whether this replica's own backward has reached it.
  std::vector<bool> reached_on_tape() const;
  /// Fills in `reached()` from `reached_on_tape()`.
  void note_reached() const;
  /// Raises each parameter's version, after a write to `weights()`.
  void note_change() const;

 private:
  std::vector<Parameter> list_;
  std::vector<int64_t> offsets_;
  int64_t header_;
  Tensor weights_;
  Tensor gradient_block_;
  std::shared_ptr<ParameterBlocks> blocks_;
};

}  // namespace kinet
