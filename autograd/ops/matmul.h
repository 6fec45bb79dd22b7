#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

namespace kinet {

/// As in PyTorch: over the last two axes, with the others broadcast. A vector counts as a row on the left and as a
/// column on the right. Transposed views are read in place. Factors of two types are multiplied in float32.
KINET_API Tensor matmul(const Traced& a, const Tensor& b);

}  // namespace kinet
