#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/core/base/error.h>
#include <kinet/kernels/indexing.h>
#include <kinet/kernels/select.h>

#include <algorithm>

namespace kinet {
namespace {

Shape around_axis(const Shape& shape, int axis) {
  Shape sizes{1, 1, 1, 1};
  for (int i = 0; i < shape.rank(); ++i) sizes[i < axis ? 1 : i == axis ? 2 : 3] *= shape[i];
  return sizes;
}

Tensor checked_indices(const char* name, const Tensor& index, int64_t length) {
  const bool on_host = !index.device().is_cuda();
  for (const float value : on_host&& is_floating(index.dtype()) ? index.to_vector() : std::vector<float>()) {
    if (value != std::floor(value)) fail(name, ": an index must be a whole number, not ", value);
  }
  Tensor whole = index.dtype() == DType::int64 ? dense(index) : cast(index.detach(), DType::int64);
  const auto* places = static_cast<const int64_t*>(whole.read_bytes());
  for (int64_t i = 0, count = on_host ? whole.numel() : 0; i < count; ++i) {
    if (places[i] < 0 || places[i] >= length) fail(name, ": the index ", places[i], " is outside 0 to ", length - 1);
  }
  return whole;
}

Tensor pick_along(const char* name, const Tensor& x, int axis, const Tensor& index, const Shape& shape,
                  bool whole_slices) {
  if (!is_computable(x.dtype()))
    return cast(pick_along(name, cast(x, DType::float32), axis, index, shape, whole_slices), x.dtype());
  const Tensor source = dense(x).reshape(around_axis(x.shape(), axis));
  const Tensor places = checked_indices(name, index, x.size(axis));
  const Op op(name, {source, places});
  const Tensor out = op.empty(around_axis(shape, axis), x.dtype());
  if (out.numel() == 0) return out.reshape(shape);
  op.require(x.size(axis) > 0, "axis ", axis, " of ", x.shape(), " has no element to pick");
  op.run(kernels::Gather{static_cast<const int64_t*>(places.read_bytes()),
                         whole_slices,
                         read(source),
                         write(out),
                         {},
                         op.stream().bad_index()});
  if (op.recording()) {
    op.record(out, [source = Op::target(source), places = Op::save("indices", places), whole_slices](Backward& b) {
      b.run(kernels::Gather{static_cast<const int64_t*>(b.value(places).read_bytes()),
                            whole_slices,
                            read(b.d_out()),
                            {},
                            write(b.accumulate_into(source))});
    });
  }
  return out.reshape(shape);
}

Tensor ranking(const char* name, const Tensor& x, int64_t count, int axis, float sign, float rank_of_nan) {
  const Tensor turned = (is_computable(x.dtype()) ? x.detach() : cast(x, DType::float32)).transpose(axis, -1);
  const int64_t length = x.size(axis);
  if (count < 1 || count > length || length > 1 << 24)
    fail(name, ": cannot take ", count, " along axis ", axis, " of ", x.shape());
  const Tensor rows = pitched(turned).reshape({1, 1, x.numel() / length, length});
  const Op op(name, {rows});
  const Tensor places = op.empty(turned.shape().with(-1, count), DType::int64);
  op.run(kernels::RankChannels{read(rows), sign, rank_of_nan, static_cast<int>(count),
                               static_cast<int64_t*>(places.write_bytes())});
  return dense(places.transpose(axis, -1));
}

Tensor with_axis_kept(const Tensor& x, int axis, bool keepdim) { return keepdim ? x : x.select(axis, 0); }

Ranked extreme(const char* name, const Traced& x, int axis, bool keepdim, float sign) {
  const CalledFrom line(x.where);
  const Tensor indices = ranking(name, x, 1, axis, sign, INFINITY);
  return {with_axis_kept(gather(x, axis, indices), axis, keepdim), with_axis_kept(indices, axis, keepdim)};
}

}  // namespace

Tensor gather(const Traced& x, int axis, const Tensor& index) {
  const CalledFrom line(x.where);
  const int along = x.shape().index(axis);
  Tensor source = x;
  for (int i = 0; i < std::max(x.rank(), index.rank()); ++i) {
    if (index.rank() != x.rank() || (i != along && index.size(i) > x.size(i)))
      fail("gather: an index of ", index.shape(), " does not fit ", x.shape(), " beside axis ", axis);
    if (i != along) source = source.slice(i, 0, index.size(i));
  }
  return pick_along("gather", source, along, index, index.shape(), false);
}

Tensor index_select(const Traced& x, int axis, const Tensor& index) {
  const CalledFrom line(x.where);
  if (index.rank() != 1) fail("index_select: needs an index of one axis, got ", index.shape());
  return pick_along("index_select", x, x.shape().index(axis), index, x.shape().with(axis, index.size(0)), true);
}

Tensor embedding(const Traced& indices, const Tensor& weight) {
  const CalledFrom line(indices.where);
  if (weight.rank() != 2) fail("embedding: needs a [rows, width] weight, got ", weight.shape());
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  return pick_along("embedding", weight, 0, indices, {indices.numel(), weight.size(1)}, true).reshape(shape);
}

Ranked topk(const Traced& x, int64_t k, int axis, bool largest) {
  const CalledFrom line(x.where);
  const Tensor indices = ranking("topk", x, k, axis, largest ? 1 : -1, largest ? INFINITY : -INFINITY);
  return {gather(x, axis, indices), indices};
}

Ranked max(const Traced& x, int axis, bool keepdim) { return extreme("max", x, axis, keepdim, 1); }
Ranked min(const Traced& x, int axis, bool keepdim) { return extreme("min", x, axis, keepdim, -1); }
Tensor argmax(const Traced& x, int axis, bool keepdim) {
  return with_axis_kept(ranking("argmax", x, 1, axis, 1, INFINITY), axis, keepdim);
}
Tensor argmin(const Traced& x, int axis, bool keepdim) {
  return with_axis_kept(ranking("argmin", x, 1, axis, -1, INFINITY), axis, keepdim);
}

Tensor pick_pixels(const Traced& x, const Tensor& places) {
  const CalledFrom line(x.where);
  const Tensor input = pitched_float32(x);
  const Tensor numbers = pitched_float32(places.detach());
  const Op op("pick_pixels", {input, numbers});
  op.require_image(x);
  op.require_image(places);
  op.require(places.size(0) == x.size(0) && places.size(3) == 1, "the image ", x.shape(), " needs [", x.size(0),
             ", A, B, 1] places, got ", places.shape());
  op.require(x.size(1) * x.size(2) <= 1 << 24, "float32 cannot number the pixels of ", x.shape());
  Tensor out = op.empty(places.shape().with_channels(x.size(3)));
  op.run(kernels::PickPixels{.places = read(numbers), .x = read(input), .out = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::target(input), numbers = Op::save("places", numbers)](Backward& b) {
      b.run(kernels::PickPixels{
          .places = b.read(numbers), .d_out = read(b.d_out()), .d_x = write(b.accumulate_into(input))});
    });
  }
  return out;
}

Tensor reshape(const Traced& x, const Shape& shape) {
  const CalledFrom line(x.where);
  return x.layout().reshape(shape) ? x.reshape(shape) : clone(x).reshape(shape);
}

Tensor flatten(const Traced& x, int first, int last) {
  if (x.rank() == 0) return x.reshape({1});
  const Shape& from = x.shape();
  if (from.index(first) > from.index(last)) fail("flatten: axis ", first, " of ", from, " comes after axis ", last);
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (axis > from.index(first) && axis <= from.index(last)) {
      shape[-1] *= from[axis];
    } else {
      shape.push_back(from[axis]);
    }
  }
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
