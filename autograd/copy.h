#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

// Making, copying and overwriting tensors.

namespace kinet {

KINET_API Tensor full(const Shape& shape, float value, const Stream& stream = {});
inline Tensor zeros(const Shape& shape, const Stream& stream = {}) { return full(shape, 0, stream); }

/// A dense copy with a storage of its own.
KINET_API Tensor clone(const Traced& x);
/// `x` if it is dense or undefined, else its clone.
KINET_API Tensor dense(const Tensor& x);
/// `x` if its pixels are evenly spaced, as in a slice of channels or of the batch, or it is undefined; else its clone.
KINET_API Tensor pitched(const Tensor& x);
/// A copy in another type, rounded to nearest. A gradient passes between float32, float16 and bfloat16.
KINET_API Tensor cast(const Traced& x, DType dtype);

// Writing in place. `source` is broadcast, may overlap the destination, and is rounded if that has fewer bits.
KINET_API void assign(const Tensor& destination, const Tensor& source, SourceLine where = SourceLine::here());
KINET_API void accumulate(const Tensor& destination, const Tensor& source, SourceLine where = SourceLine::here());
KINET_API void fill(const Tensor& destination, float value, SourceLine where = SourceLine::here());

/// Joins along `axis`, by default the channels.
KINET_API Tensor concat(const std::vector<Tensor>& parts, int axis = -1, SourceLine where = SourceLine::here());

enum class Border : uint8_t { zeros, replicate, reflect };

struct Padding {
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
  Border border = Border::zeros;
};

/// Adds rows and columns around an [N, H, W, C] image. With nothing to add, returns `x`.
KINET_API Tensor pad(const Traced& x, const Padding& padding);
/// The view that `pad` was given.
KINET_API Tensor unpad(const Tensor& x, const Padding& padding);

}  // namespace kinet
