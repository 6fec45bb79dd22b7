#pragma once

#include <kinet/core/dtype.h>
#include <kinet/kernels/epilogue.h>

// The 16-bit copies of a convolution's operands and result.
namespace kinet::kernels {

/// Tensor cores want the channels in multiples of this.
constexpr int half_channels = 8;

/// Rounds `x` into the dense `out`, whose further channels and pixels become 0.
struct ToHalf {
  Pixels<const float> x;
  DType type;
  Pixels<uint16_t> out;
};
void run(CudaStream& stream, const ToHalf& args);

/// `ApplyEpilogue` from 16-bit sums, which may have further channels and pixels.
struct FromHalf {
  Pixels<const uint16_t> x;
  DType type;
  Epilogue epilogue;
  Pixels<float> out;
};
void run(CudaStream& stream, const FromHalf& args);

}  // namespace kinet::kernels
