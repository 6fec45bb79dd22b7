#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/copy.h>
#include <kinet/autograd/operand.h>

#include <algorithm>

namespace kinet {
namespace {

using kernels::Formula;

void copy_elements(const Op& op, const Tensor& from, const Tensor& to) {
  const auto mapped = [](const Tensor& x) {
    return x.device().is_cuda() ? is_computable(x.dtype()) : x.dtype() == DType::float32;
  };
  if (mapped(from) && mapped(to)) return evaluate(op, {Formula::copy, from}, to);
  convert(op, from, to);
}

Tensor copy_as(const char* name, const Tensor& x, std::optional<DType> dtype, SourceLine where) {
  const CalledFrom line(where);
  if (!x.defined()) fail(name, " was given a tensor that holds nothing");
  return copy_into(name, x, Tensor::empty(x.shape(), x.stream(), dtype.value_or(x.dtype())));
}

// On a GPU, one launch joins several images.
bool joins_at_once(const std::vector<Tensor>& parts, int axis) {
  return parts[0].device().is_cuda() && parts[0].rank() == 4 && parts[0].shape().index(axis) == 3 &&
         std::all_of(parts.begin(), parts.end(), [](const Tensor& part) {
           return is_computable(part.dtype()) && part.numel() > 0 && part.layout().pitch();
         });
}

void write_parts(const Op& op, const std::vector<Tensor>& parts, int axis, const Tensor& out) {
  const size_t together = joins_at_once(parts, axis) ? kernels::JoinChannels::most_parts : 1;
  int64_t end = 0;
  for (size_t first = 0; first < parts.size(); first += together) {
    const int64_t begin = end;
    const size_t count = std::min(together, parts.size() - first);
    for (size_t i = 0; i < count; ++i) end += parts[first + i].size(axis);
    if (together == 1) {
      copy_elements(op, parts[first], out.slice(axis, begin, end));
      continue;
    }
    kernels::JoinChannels join{.out = write(out.slice(axis, begin, end))};
    for (size_t i = 0; i < count; ++i) join.parts[i] = read(parts[first + i]);
    op.run(join);
  }
}

// With `as_activations`, the parts may differ in type.
Tensor join_parts(const std::vector<Tensor>& parts, int axis, bool as_activations, SourceLine where) {
  const Op op("concat", parts, where);
  const Tensor& first = parts.front();
  Shape shape = first.shape().with(axis, 0);
  for (const Tensor& part : parts) {
    op.require(part.rank() == first.rank() && part.shape().with(axis, 0) == shape.with(axis, 0), first.shape(), " and ",
               part.shape(), " may differ on axis ", axis, " only");
    op.require(as_activations || part.dtype() == first.dtype(), "cannot join ", first.dtype(), " and ", part.dtype(),
               ". Use cast().");
    shape[axis] += part.size(axis);
  }
  Tensor out = as_activations              ? op.result(shape, activation_type(op.stream()))
               : first.layout().is_dense() ? op.empty(shape, first.dtype())
                                           : op.result(shape, first.dtype());
  write_parts(op, parts, axis, out);
  if (op.recording()) {
    std::vector<Target> targets;
    std::transform(parts.begin(), parts.end(), std::back_inserter(targets), Op::target);
    op.record(out, [targets = std::move(targets), axis](Backward& b) {
      int64_t begin = 0;
      for (const Target& part : targets) {
        const int64_t end = begin + part.shape()[axis];
        if (part.wanted()) add_gradient(b, part, part.shape(), {Formula::copy, b.d_out().slice(axis, begin, end)});
        begin = end;
      }
    });
  }
  return out;
}

// A kernel's threads would read what others have already written.
Tensor apart_from(const Tensor& destination, const Tensor& source) {
  return overlaps(destination, source) ? clone(source) : source;
}

void require_fit(const Op& op, const Tensor& destination, const Tensor& source) {
  op.require(
      source.dtype() == destination.dtype() || (is_computable(source.dtype()) && is_computable(destination.dtype())),
      "cannot write ", source.dtype(), " into ", destination.dtype(), ". Use cast().");
  op.require(source.layout().broadcast(destination.shape()).has_value(), "cannot write ", source.shape(), " into ",
             destination.shape());
}

}  // namespace

Tensor full(const Shape& shape, float value, const Stream& stream) {
  Tensor out = Tensor::empty(shape, stream);
  fill(out, value);
  return out;
}

Tensor copy_into(const char* name, const Tensor& x, const Tensor& out) {
  const Op op(name, {x});
  copy_elements(op, x, out);
  if (op.recording() && is_computable(out.dtype())) op.record(out, [x = Op::target(x)](Backward& b) { b.pass_on(x); });
  return out;
}

Tensor clone(const Traced& x) { return copy_as("clone", x, {}, x.where); }
Tensor cast(const Traced& x, DType dtype) { return copy_as("cast", x, dtype, x.where); }
Tensor dense(const Tensor& x) { return x.layout().is_dense() ? x : clone(x); }
Tensor pitched(const Tensor& x) { return x.layout().pitch() ? x : clone(x); }

void assign(const Tensor& destination, const Tensor& source, SourceLine where) {
  const Tensor from = apart_from(destination, source);
  Op op("assign", {from}, where);
  require_fit(op, destination, from);
  op.overwrite(destination);
  copy_elements(op, from, destination);
  if (op.recording()) op.record(destination, [from = Op::target(from)](Backward& b) { pass_gradient(b, from); });
}

void accumulate(const Tensor& destination, const Tensor& source, SourceLine where) {
  const Tensor from = apart_from(destination, source);
  Op op("accumulate", {destination, from}, where);
  require_fit(op, destination, from);
  op.overwrite(destination, true);
  evaluate(op, {Formula::copy, from}, destination, true);
  if (op.recording()) {
    op.record(destination, [old = Op::target(destination), from = Op::target(from)](Backward& b) {
      pass_gradient(b, old);
      pass_gradient(b, from);
    });
  }
}

void fill(const Tensor& destination, float value, SourceLine where) {
  Op op("fill", destination.stream(), where);
  op.overwrite(destination);
  evaluate(op, {.formula = Formula::constant, .p = value}, destination);
  if (op.recording()) op.record(destination, [](Backward&) {});
}

Tensor concat(const std::vector<Tensor>& parts, int axis, SourceLine where) {
  return join_parts(parts, axis, false, where);
}
Tensor concat_activations(const std::vector<Tensor>& parts, SourceLine where) {
  return join_parts(parts, -1, true, where);
}

Tensor pad(const Traced& x, const Padding& padding) {
  const CalledFrom line(x.where);
  const auto [top, bottom, left, right, border] = padding;
  if (x.rank() != 4 || x.numel() == 0) fail("pad: needs an [N, H, W, C] image, got ", x.shape());
  if (top < 0 || bottom < 0 || left < 0 || right < 0)
    fail("pad: the amounts cannot be negative. To crop, use slice().");
  if (border == Border::reflect && (std::max(top, bottom) >= x.size(1) || std::max(left, right) >= x.size(2)))
    fail("pad: a reflection must be narrower than the image, ", x.shape());
  if (top + bottom + left + right == 0) return x;
  Tensor out =
      empty_padded({x.size(0), top + x.size(1) + bottom, left + x.size(2) + right, x.size(3)}, x.stream(), x.dtype());
  const auto extend = [&](const Tensor& image, int axis, int64_t before, int64_t after) {
    const int64_t end = image.size(axis) - after;
    const auto margin = [&](int64_t from, int64_t to, int64_t edge) {
      if (from == to) return;
      if (padding.border == Border::zeros) return fill(image.slice(axis, from, to), 0);
      if (padding.border == Border::replicate)
        return assign(image.slice(axis, from, to), image.slice(axis, edge, edge + 1));
      for (int64_t i = from; i < to; ++i) assign(image.select(axis, i), image.select(axis, 2 * edge - i));
    };
    margin(0, before, before);
    margin(end, end + after, end - 1);
  };
  const Tensor rows = out.slice(1, top, top + x.size(1));
  assign(rows.slice(2, left, left + x.size(2)), x);
  extend(rows, 2, left, right);
  extend(out, 1, top, bottom);
  return out;
}

Tensor unpad(const Tensor& x, const Padding& padding) {
  return x.slice(1, padding.top, x.size(1) - padding.bottom).slice(2, padding.left, x.size(2) - padding.right);
}

}  // namespace kinet
