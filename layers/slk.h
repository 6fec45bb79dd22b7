#pragma once

#include <kinet/layers/conv.h>

#include <array>

// RPKNet's layers of separable large kernels. Each runs at any width up to the one that it was made with.
namespace kinet {

/// A group norm, or without groups a layer norm. It has no parameters.
struct SlkNorm {
  static constexpr float epsilon = 1e-6F;
  int groups = 0;

  Tensor operator()(const Tensor& x) const;
};

/// Attention by separable large kernels, then a feed-forward network.
struct SlkBlock {
  SlkBlock(const Scope& scope, int width);
  Tensor operator()(Tensor x, SlkNorm norm) const;
  Tensor attention(const Tensor& x) const;
  Tensor mlp(const Tensor& x) const;

  Tensor attention_scale, mlp_scale;
  Conv2d project_in;
  DepthwiseConv2d vertical, horizontal;
  Conv2d mix, project_out, widen;
  DepthwiseConv2d local;
  Conv2d narrow;
};

/// A projection, then two blocks.
struct SlkStage {
  SlkStage(const Scope& scope, int in, int width, const ConvOptions& options);
  Tensor operator()(const Cat& x, int64_t width, SlkNorm norm) const;

  Conv2d projection;
  std::array<SlkBlock, 2> blocks;
};

/// A GRU whose gates are stages with layer norms.
class SlkGru {
 public:
  SlkGru(const Scope& scope, int in, int width);
  Tensor operator()(const Tensor& h, const Cat& x) const;

 private:
  Tensor composed(const Tensor& h, const Cat& x) const;
  Tensor fused(const Tensor& state, const Cat& x) const;

  SlkStage update_, reset_, candidate_;
};

}  // namespace kinet
