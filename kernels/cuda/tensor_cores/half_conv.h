#pragma once

#include <kinet/kernels/conv.h>

// kinet's own convolutions, for 16-bit operands. They take any number of channels and slices of them, sum in float32,
// and apply the epilogue before they round.

namespace kinet::kernels {

void conv_16bit(CudaStream& stream, const ConvOperands& args, bool transposed);
void add_half_weight_gradient(CudaStream& stream, const ConvWeightGradient& args);

}  // namespace kinet::kernels
