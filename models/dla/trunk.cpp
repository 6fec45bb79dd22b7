#include <kinet/autograd/ops.h>
#include <kinet/models/dla/trunk.h>

namespace kinet::dla {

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

Tensor Tree::operator()(const Tensor& x, const Tensor& pooled, const std::vector<Tensor>& extras, Phase phase) const {
  const Tensor a = first_(x, project_ ? (*project_)(pooled, phase) : pooled, phase);
  std::vector<Tensor> parts{second_(a, a, phase), a};
  parts.insert(parts.end(), extras.begin(), extras.end());
  return root_(concat(parts), phase);
}

DoubleTree::DoubleTree(const Scope& scope, int in, int out)
    : first_(scope / "tree1", in, out, 0),
      second_(scope / "tree2", out, out, in + out),
      unused_(scope / "project", in, out, 1) {}

Tensor DoubleTree::operator()(const Tensor& x, Phase phase) const {
  const Tensor pooled = max_pool(x);
  const Tensor first = first_(x, pooled, {}, phase);
  return second_(first, first, {pooled, first}, phase);
}

Trunk::Trunk(const Scope& scope)
    : level0_(scope / "level0", 16, 16, 3),
      level1_(scope / "level1", 16, 32, 3, 2),
      level2_(scope / "level2", 32, 64, 0),
      level3_(scope / "level3", 64, 128),
      level4_(scope / "level4", 128, 256),
      level5_(scope / "level5", 256, 512, 256) {}

std::array<Tensor, 4> Trunk::operator()(const Tensor& stems, Phase phase) const {
  const Tensor l1 = level1_(level0_(stems, phase), phase);
  const Tensor l2 = level2_(l1, max_pool(l1), {}, phase);
  const Tensor l3 = level3_(l2, phase);
  const Tensor l4 = level4_(l3, phase);
  const Tensor pooled = max_pool(l4);
  return {l2, l3, l4, level5_(l4, pooled, {pooled}, phase)};
}

}  // namespace kinet::dla
