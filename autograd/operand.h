#pragma once

#include <kinet/autograd/copy.h>
#include <kinet/autograd/precision.h>

// How ops bring their inputs into the forms that kernels take. A tensor that has the form is returned as it is, and so
// is an undefined one.

namespace kinet {

/// Copies `x` into the new tensor `out`, as the recorded op `name`, and returns that.
Tensor copy_into(const char* name, const Tensor& x, const Tensor& out);

/// For a parameter with one value for each channel.
inline Tensor dense_float32(const Tensor& x) { return dense(to_float32(x)); }
/// For flow and other positions.
inline Tensor pitched_float32(const Tensor& x) { return pitched(to_float32(x)); }

/// The type in which tensor cores take `x`: its own if that has 16 bits, and otherwise its stream's.
DType operand_type(const Tensor& x);
/// For a convolution or attention: an image of `type` which, if that has 16 bits, is `kernels::is_vec8_aligned`.
Tensor operand(const Tensor& x, DType type);

}  // namespace kinet
