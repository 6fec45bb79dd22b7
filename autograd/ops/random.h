#pragma once

#include <kinet/core/base/random.h>
#include <kinet/core/tensor.h>

#include <cstdlib>

// Tensors made from nothing, and dropout. Every device gives the same numbers, which are not PyTorch's.
namespace kinet {

using std::rand;  // It stays visible.

inline void manual_seed(uint64_t seed) { default_generator() = Random(seed); }

/// start, start + step, ... short of `end`, in float32.
KINET_API Tensor arange(double start, double end, double step = 1, const Stream& stream = {});
inline Tensor arange(double end, const Stream& stream = {}) { return arange(0, end, 1, stream); }
/// Uniform from 0 to 1, and standard normal.
KINET_API Tensor rand(const Shape& shape, const Stream& stream = {});
KINET_API Tensor randn(const Shape& shape, const Stream& stream = {});

/// In training, zeroes each element with the probability p, and divides the others by 1 - p.
KINET_API Tensor dropout(const Traced& x, double p = 0.5, bool training = true);

}  // namespace kinet
