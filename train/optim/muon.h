#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

/// The matrix with each of its singular values brought near 1, from 0.68 to 1.21, by five Newton-Schulz steps. Those
/// under about a five-hundredth of the matrix's norm stay smaller, and zero stays zero.
Tensor orthogonalise(const Tensor& matrix);

}  // namespace kinet
