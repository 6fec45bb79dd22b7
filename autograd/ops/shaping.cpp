#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/ops/shaping.h>
#include <kinet/core/base/error.h>

namespace kinet {

Tensor reshape(const Traced& x, const Shape& shape) {
  const CalledFrom line(x.where);
  return x.layout().reshape(shape) ? x.reshape(shape) : clone(x).reshape(shape);
}

Tensor flatten(const Traced& x, int first, int last) {
  if (x.rank() == 0) return x.reshape({1});
  const Shape& from = x.shape();
  if (from.index(first) > from.index(last)) fail("flatten: axis ", first, " of ", from, " comes after axis ", last);
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis)
    axis > from.index(first) && axis <= from.index(last) ? void(shape[-1] *= from[axis]) : shape.push_back(from[axis]);
  return reshape(x, shape);
}

Tensor expand(const Traced& x, const Shape& shape) {
  const CalledFrom line(x.where);
  Shape sizes = shape;
  for (int axis = -std::min(x.rank(), shape.rank()); axis < 0; ++axis)
    sizes[axis] = shape[axis] == -1 ? x.size(axis) : shape[axis];
  if (!x.layout().broadcast(sizes)) fail("expand: ", x.shape(), " cannot be repeated to ", shape);
  Tensor out = Tensor::empty(sizes, x.stream(), x.dtype());
  assign(out, x);
  return out;
}

Tensor stack(const std::vector<Tensor>& parts, int axis, SourceLine where) {
  const CalledFrom line(where);
  std::vector<Tensor> slices;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape()) fail("stack: needs one shape, got ", parts[0].shape(), " and ", part.shape());
    slices.push_back(part.unsqueeze(axis));
  }
  return concat(slices, axis);
}

Tensor flip(const Traced& x, const std::vector<int>& axes) {
  const CalledFrom line(x.where);
  Tensor out = axes.empty() ? clone(x) : Tensor(x);
  for (const int axis : axes)
    out = index_select(out, axis, arange(static_cast<double>(x.size(axis) - 1), -1, -1, x.stream()));
  return out;
}

Tensor roll(const Traced& x, int64_t shift, int axis) {
  const CalledFrom line(x.where);
  const int64_t length = x.size(axis);
  const int64_t cut = length == 0 ? 0 : (length - shift % length) % length;
  return cut == 0 ? clone(x) : concat({x.slice(axis, cut, length), x.slice(axis, 0, cut)}, axis);
}

}  // namespace kinet
