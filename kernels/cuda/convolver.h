#pragma once

#include <kinet/core/cuda/stream.h>
#include <kinet/kernels/cuda/conv_plan.h>

namespace kinet::cudnn {

/// A stream's cuDNN handle and plans.
class Convolver {
 public:
  /// The wide image, the weight and the narrow image.
  using Pointers = std::array<const void*, 3>;

  explicit Convolver(CudaStream& stream);

  void execute(const ConvProblem& problem, const Pointers& pointers);

 private:
  ConvPlan choose(const ConvProblem& problem, Pointers pointers);
  void enqueue(const ConvPlan& plan, const Pointers& pointers);

  CudaStream& stream_;
  bool timing_;
  std::mutex mutex_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<ConvProblem, ConvPlan> plans_;
};

}  // namespace kinet::cudnn
