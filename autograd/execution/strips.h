#pragma once

#include <kinet/core/tensor.h>

#include <functional>

// In inference on the CPU, a chain of local layers can run over horizontal strips of a large image, so that its inner
// tensors stop growing with the image's height. Neighbouring strips overlap, and the rows that they share are computed
// twice.
namespace kinet {

/// Some rows of an image. By default it is all of them.
struct KINET_API Strip {
  int64_t top = 0;
  int64_t bottom = 0;
  bool is_last = true;  ///< No later strip needs the chain's inputs.

  bool is_whole() const { return bottom == 0; }
  /// Those rows of `image`.
  Tensor operator()(const Tensor& image) const;
};

/// What `in_strips` must know of a chain.
struct StripChain {
  int64_t channels;  ///< Of its widest inner tensor, at the input's size.
  int64_t reach;     ///< A result depends on the input's rows at most so far from its own.
};

/// `run({})`, which is put together from strips if the inner tensors would be large. `input` has the size of the
/// chain's inputs. The result's height must be a multiple of theirs. While gradients are recorded, it is run whole.
KINET_API Tensor in_strips(const Tensor& input, StripChain chain, const std::function<Tensor(const Strip& rows)>& run);

}  // namespace kinet
