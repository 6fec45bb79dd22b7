#pragma once

#include <kinet/kernels/conv.h>

// The forms of a convolution that are kinet's own. They take any number of channels and slices of them, and apply the
// epilogue before they round.
namespace kinet::kernels {

void conv_in_tiles(CudaStream& stream, const ConvOperands& args, bool transposed);
void weight_gradient_in_tiles(CudaStream& stream, const ConvWeightGradient& args);

void conv_directly(CudaStream& stream, const ConvOperands& args, bool transposed);
void weight_gradient_directly(CudaStream& stream, const ConvWeightGradient& args);

}  // namespace kinet::kernels
