#pragma once

#include <kinet/layers/conv.h>

#include <functional>

namespace kinet::rpknet {

using Norm = std::function<Tensor(const Tensor&)>;

/// The paper's SLK stage: a projection, then two blocks around separable large kernels. It runs at any width up to the
/// one that it was made with.
class Stage {
 public:
  Stage(const Scope& scope, int in, int width, const ConvOptions& projection);
  Tensor operator()(const Tensor& x, int64_t width, const Norm& norm) const;

 private:
  class Block {
   public:
    Block(const Scope& scope, int width);
    Tensor attend(const Tensor& x, const Norm& norm) const;
    Tensor feed_forward(const Tensor& x, const Norm& norm) const;

   private:
    Tensor attention_scale_;
    Tensor mlp_scale_;
    Conv2d project_in_;
    DepthwiseConv2d vertical_;
    DepthwiseConv2d horizontal_;
    Conv2d mix_;
    Conv2d project_out_;
    Conv2d widen_;
    DepthwiseConv2d local_;
    Conv2d narrow_;
  };

  Conv2d projection_;
  std::array<Block, 2> blocks_;
};

}  // namespace kinet::rpknet
