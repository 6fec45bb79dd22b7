#include <kinet/autograd/ops/broadcast.h>
#include <kinet/autograd/ops/copy.h>

namespace kinet {
namespace {

using kernels::Formula;

void copy_elements(const Op& op, const Tensor& from, const Tensor& to) {
  if (from.dtype() == DType::float32 && to.dtype() == DType::float32) return evaluate(op, {Formula::copy, from}, to);
  const Layout source = from.layout().broadcast(to.shape()).value();
  op.run(kernels::Convert{.from = {from.read_bytes(), source.shape, source.strides},
                          .from_type = from.dtype(),
                          .to = {to.write_bytes(), to.shape(), to.layout().strides},
                          .to_type = to.dtype()});
}

void pass_gradient(Backward& b, const Target& input, const Tensor& gradient) {
  if (input.wanted()) add_gradient(b, input, gradient.shape(), {Formula::copy, gradient});
}

Tensor copy_as(const char* name, const Tensor& x, DType dtype) {
  const Op op(name, {x});
  Tensor out = op.empty(x.shape(), dtype);
  copy_elements(op, x, out);
  if (op.recording() && dtype == DType::float32) {
    op.record(out, [x = Op::target(x)](Backward& b) { pass_gradient(b, x, b.d_out()); });
  }
  return out;
}

// A kernel's threads would read what others have already written.
Tensor apart_from(const Tensor& destination, const Tensor& source) {
  return overlaps(destination, source) ? clone(source) : source;
}

void require_fit(const Op& op, const Tensor& destination, const Tensor& source) {
  op.require(source.dtype() == destination.dtype(), "cannot write ", source.dtype(), " into ", destination.dtype(),
             ". Use cast().");
  op.require(source.layout().broadcast(destination.shape()).has_value(), "cannot write ", source.shape(), " into ",
             destination.shape());
}

}  // namespace

Tensor full(const Shape& shape, float value, const Stream& stream) {
  Tensor out = Tensor::empty(shape, stream);
  fill(out, value);
  return out;
}

Tensor clone(const Tensor& x) { return copy_as("clone", x, x.dtype()); }
Tensor cast(const Tensor& x, DType dtype) { return copy_as("cast", x, dtype); }
Tensor dense(const Tensor& x) { return x.layout().is_dense() ? x : clone(x); }
Tensor pitched(const Tensor& x) { return x.layout().pitch() ? x : clone(x); }

void assign(const Tensor& destination, const Tensor& source, SourceLine where) {
  const Tensor from = apart_from(destination, source);
  Op op("assign", {from}, where);
  require_fit(op, destination, from);
  op.overwrite(destination);
  copy_elements(op, from, destination);
  if (op.recording())
    op.record(destination, [from = Op::target(from)](Backward& b) { pass_gradient(b, from, b.d_out()); });
}

void accumulate(const Tensor& destination, const Tensor& source, SourceLine where) {
  const Tensor from = apart_from(destination, source);
  // Through a detached handle too, the old values stay part of the storage's new ones.
  const Tensor old(destination.storage(), destination.layout());
  Op op("accumulate", {old, from}, where);
  require_fit(op, destination, from);
  op.overwrite(destination, true);
  evaluate(op, {Formula::copy, from}, destination, true);
  if (op.recording()) {
    op.record(destination, [old = Op::target(old), from = Op::target(from)](Backward& b) {
      pass_gradient(b, old, b.d_out());
      pass_gradient(b, from, b.d_out());
    });
  }
}

void fill(const Tensor& destination, float value, SourceLine where) {
  Op op("fill", destination.stream(), where);
  op.overwrite(destination);
  evaluate(op, {.formula = Formula::constant, .p = value}, destination);
  if (op.recording()) op.record(destination, [](Backward&) {});
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  const Op op("concat", parts);
  const Tensor& first = parts.front();
  Shape shape = first.shape().with(axis, 0);
  for (const Tensor& part : parts) {
    op.require(part.rank() == first.rank() && part.shape().with(axis, 0) == shape.with(axis, 0), first.shape(), " and ",
               part.shape(), " may differ on axis ", axis, " only");
    op.require(part.dtype() == first.dtype(), "cannot join ", first.dtype(), " and ", part.dtype(), ". Use cast().");
    shape[axis] += part.size(axis);
  }
  Tensor out = op.empty(shape, first.dtype());
  std::vector<Target> targets;
  int64_t end = 0;
  for (const Tensor& part : parts) {
    end += part.size(axis);
    copy_elements(op, part, out.slice(axis, end - part.size(axis), end));
    if (op.recording()) targets.push_back(Op::target(part));
  }
  if (op.recording()) {
    op.record(out, [targets = std::move(targets), axis](Backward& b) {
      int64_t begin = 0;
      for (const Target& part : targets) {
        pass_gradient(b, part, b.d_out().slice(axis, begin, begin + part.shape()[axis]));
        begin += part.shape()[axis];
      }
    });
  }
  return out;
}

Tensor pad(const Tensor& x, const Padding& padding) {
  const auto [top, bottom, left, right, border] = padding;
  if (x.rank() != 4 || x.numel() == 0) fail("pad: needs an [N, H, W, C] image, got ", x.shape());
  if (top < 0 || bottom < 0 || left < 0 || right < 0)
    fail("pad: the amounts cannot be negative. To crop, use slice().");
  if (top + bottom + left + right == 0) return x;
  Tensor out = Tensor::empty({x.size(0), top + x.size(1) + bottom, left + x.size(2) + right, x.size(3)}, x.stream());
  const auto extend = [&](const Tensor& image, int axis, int64_t before, int64_t after) {
    const int64_t end = image.size(axis) - after;
    const auto margin = [&](int64_t from, int64_t to, int64_t edge) {
      if (from == to) return;
      if (padding.border == Border::zeros) return fill(image.slice(axis, from, to), 0);
      assign(image.slice(axis, from, to), image.slice(axis, edge, edge + 1));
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
