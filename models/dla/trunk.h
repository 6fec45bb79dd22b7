#pragma once

#include <kinet/layers/conv_norm.h>

// DLA-34 (Yu and colleagues, 2018), with CenterTrack's stems for the previous frame and its heatmap.
namespace kinet::dla {

class Block {
 public:
  Block(const Scope& scope, int in, int out, int stride);
  Tensor operator()(const Tensor& x, const Tensor& shortcut, Phase phase) const;

 private:
  ConvNorm first_, second_;
};

/// Two blocks, and a root that joins their results with earlier ones. If the channels change, the size is halved.
class Tree {
 public:
  Tree(const Scope& scope, int in, int out, int extra_channels);
  /// `pooled` is x at the size of the result.
  Tensor operator()(const Tensor& x, const Tensor& pooled, const std::vector<Cat>& extras, Phase phase) const;

 private:
  Block first_, second_;
  ConvNorm root_;
  std::optional<ConvNorm> project_;
};

/// Levels 3 and 4.
class DoubleTree {
 public:
  DoubleTree(const Scope& scope, int in, int out);
  Tensor operator()(const Tensor& x, Phase phase) const;

 private:
  Tree first_, second_;
  ConvNorm unused_;  // The authors' code computes it and drops the result, so their files hold it.
};

class Trunk {
 public:
  Trunk(const Scope& scope, bool reads_previous_frame, bool reads_previous_heatmap);
  /// Levels 2 to 5: 64 to 512 channels at strides 4 to 32.
  std::array<Tensor, 4> operator()(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                                   Phase phase) const;

 private:
  ConvNorm stem_;
  std::optional<ConvNorm> previous_stem_, heatmap_stem_;
  ConvNorm level0_, level1_;
  Tree level2_;
  DoubleTree level3_, level4_;
  Tree level5_;
};

}  // namespace kinet::dla
