#include <kinet/autograd/copy.h>
#include <kinet/autograd/gradient.h>

namespace kinet {
namespace {

// Returns the blocks of `layout` that stood for zeros, and no longer do.
std::vector<Block> take_unwritten(Gradient& gradient, const std::optional<Block>& block) {
  if (!gradient.buffer.defined()) {
    gradient.buffer = Tensor::empty(gradient.shape, gradient.stream, gradient.dtype);
    gradient.unwritten.add(Block::whole(gradient.shape));
  }
  return gradient.unwritten.remove(block.value_or(Block::whole(gradient.shape)));
}

void write_zeros(const Gradient& gradient, const std::vector<Block>& blocks) {
  const bool begins = gradient.leaf && gradient.buffer.version() == 0;
  for (const Block& block : blocks) fill({gradient.buffer.storage(), block.view(gradient.shape)}, 0);
  if (begins) gradient.leaf->blank_version = gradient.buffer.version();
}

}  // namespace

Tensor Gradient::view(const Layout& layout) {
  write_zeros(*this, take_unwritten(*this, leaf ? std::nullopt : Block::of(layout, shape)));
  return {buffer.storage(), layout};
}

Destination Gradient::claim(const Layout& layout) {
  const std::optional<Block> block = leaf ? std::nullopt : Block::of(layout, shape);
  const std::vector<Block> blocks = take_unwritten(*this, block);
  int64_t empty = 0;
  for (const Block& each : blocks) empty += each.volume();
  const bool fresh = block && empty == block->volume();
  if (!fresh) write_zeros(*this, blocks);
  return {{buffer.storage(), layout}, fresh};
}

void Gradient::reset(const Layout& layout) {
  const std::optional<Block> block = Block::of(layout, shape);
  if (!block) return fill(view(layout), 0);
  unwritten.add(*block);
}

bool Gradient::can_adopt(const Tensor& other, const Layout& layout) const {
  return !leaf && !buffer.defined() && other.dtype() == dtype && other.storage()->shape() == shape &&
         other.layout() == layout && Block::of(layout, shape);
}

void Gradient::adopt(const Tensor& other) {
  buffer = {other.storage(), Layout::dense(shape)};
  unwritten.add(Block::whole(shape));
  unwritten.remove(Block::of(other.layout(), shape).value());
}

}  // namespace kinet
