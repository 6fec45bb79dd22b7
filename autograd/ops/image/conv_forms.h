#pragma once

#include <kinet/autograd/ops/image/epilogue.h>

// Runs a convolution's kernels. On a GPU, the tuner chooses their forms.
namespace kinet {

struct ConvCall {
  bool transposed;
  kernels::Window window;
  std::vector<Tensor> sources;  ///< More than one only in 16 bits.
  Tensor weight;                ///< Dense, or in 16 bits a `copyable_weight`.
  EpilogueTensors epilogue;
  Tensor out;
  bool training;
};
void run_conv(const OpHalf& op, const ConvCall& call);

/// Accumulates, as `kernels::ConvWeightGradient` does. `d_bias` may be left out.
void run_weight_gradient(const OpHalf& op, const kernels::Window& window, const Tensor& input, const Tensor& output,
                         const Tensor& d_weight, const Tensor& d_bias);

}  // namespace kinet
