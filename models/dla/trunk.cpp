#include <kinet/autograd/ops.h>
#include <kinet/models/dla/trunk.h>
#include <algorithm>
#include <utility>

namespace kinet::dla {
namespace {

std::optional<ConvNorm> stem_if(bool wanted, const Scope& scope, int channels) {
  return wanted ? std::optional(ConvNorm(scope, channels, 16, 7)) : std::nullopt;
}

}  // namespace

Block::Block(const Scope& scope, int in, int out, int stride)
    : first_(scope / "conv1", scope / "bn1", in, out, 3, stride),
      second_(scope / "conv2", scope / "bn2", out, out, 3) {}

Tensor Block::operator()(const Tensor& x, const Tensor& shortcut, Phase phase) const {
  return second_(first_(x, phase), phase, shortcut);
}

Tree::Tree(const Scope& scope, int in, int out, int extra_channels)
    : first_(scope / "tree1", in, out, in == out ? 1 : 2),
      second_(scope / "tree2", out, out, 1),
      root_(scope / "root.conv", scope / "root.bn", 2 * out + extra_channels, out, 1) {
  if (in != out) project_.emplace(scope / "project", in, out, 1, 1, Rectify::no);
}

Tensor Tree::operator()(const Tensor& x, const Tensor& pooled, const std::vector<Cat>& extras, Phase phase) const {
  const Tensor a = first_(x, project_ ? (*project_)(pooled, phase) : pooled, phase);
  std::vector<Cat> parts{second_(a, a, phase), a};
  parts.insert(parts.end(), extras.begin(), extras.end());
  return root_(cat(parts), phase);
}

DoubleTree::DoubleTree(const Scope& scope, int in, int out)
    : first_(scope / "tree1", in, out, 0),
      second_(scope / "tree2", out, out, in + out),
      unused_(scope / "project", in, out, 1) {}

Tensor DoubleTree::operator()(const Tensor& x, Phase phase) const {
  const Tensor pooled = max_pool2d(x, 2);
  const Tensor first = first_(x, pooled, {}, phase);
  return second_(first, first, {pooled, first}, phase);
}

Trunk::Trunk(const Scope& scope, bool reads_previous_frame, bool reads_previous_heatmap)
    : stem_(scope / "base_layer", 3, 16, 7),
      previous_stem_(stem_if(reads_previous_frame, scope / "pre_img_layer", 3)),
      heatmap_stem_(stem_if(reads_previous_heatmap, scope / "pre_hm_layer", 1)),
      level0_(scope / "level0", 16, 16, 3),
      level1_(scope / "level1", 16, 32, 3, 2),
      level2_(scope / "level2", 32, 64, 0),
      level3_(scope / "level3", 64, 128),
      level4_(scope / "level4", 128, 256),
      level5_(scope / "level5", 256, 512, 256) {}

std::array<Tensor, 4> Trunk::operator()(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                                        Phase phase) const {
  Tensor x = stem_(to_activations(frame), phase);
  if (previous_stem_) x = x + (*previous_stem_)(to_activations(previous), phase);
  if (heatmap_stem_) x = x + (*heatmap_stem_)(to_activations(previous_heatmap), phase);
  x = level0_(x, phase);
  x = level1_(x, phase);
  const Tensor l2 = level2_(x, max_pool2d(x, 2), {}, phase);
  const Tensor l3 = level3_(l2, phase);
  const Tensor l4 = level4_(l3, phase);
  const Tensor pooled = max_pool2d(l4, 2);
  return {l2, l3, l4, level5_(l4, pooled, {pooled}, phase)};
}

}  // namespace kinet::dla
