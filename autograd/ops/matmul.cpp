#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/matmul.h>
#include <kinet/autograd/profiler.h>
#include <kinet/kernels/matmul.h>

#include <kinet/autograd/ops/indexing.h>
#include <algorithm>
#include <climits>

namespace kinet {
namespace {

using kernels::Matrices;

bool is_unit_step(const Shape& shape, const Shape& strides, int axis) { return shape[axis] == 1 || strides[axis] == 1; }

Tensor with_dense_rows_or_columns(const Tensor& x) {
  const Shape& strides = x.layout().strides;
  return is_unit_step(x.shape(), strides, -1) || is_unit_step(x.shape(), strides, -2) ? x : clone(x);
}

template <class T>
Matrices<T> matrices(const Access<T>& access) {
  const kernels::Strided<T> view = access;
  const bool transposed = !is_unit_step(view.shape, view.strides, -1);
  const int outer = transposed ? -1 : -2;
  return {.data = view.data,
          .rows = static_cast<int>(view.shape[-2]),
          .columns = static_cast<int>(view.shape[-1]),
          .pitch = view.shape[outer] > 1 ? view.strides[outer] : view.shape[transposed ? -2 : -1],
          .batch_stride = view.shape.rank() == 3 ? view.strides[0] : 0,
          .transposed = transposed,
          .type = view.type};
}

void add_product(const Backward& pass, int batch, const Matrices<const float>& a, const Matrices<const float>& b,
                 const Matrices<float>& out, bool fresh) {
  if (out.transposed) return add_product(pass, batch, b.transpose(), a.transpose(), out.transpose(), fresh);
  Profiler::count_products(int64_t{batch} * a.rows * a.columns * b.columns);
  pass.run(kernels::Matmul{.batch = batch, .a = a, .b = b, .out = out, .accumulate = !fresh});
}

Tensor broadcast_product(const Tensor& a, const Tensor& b) {
  Shape shape = a.rank() > b.rank() ? a.shape() : b.shape();
  for (int axis = -std::min(a.rank(), b.rank()); axis < -2; ++axis) {
    if (a.size(axis) != b.size(axis) && a.size(axis) != 1 && b.size(axis) != 1)
      fail("matmul: cannot multiply ", a.shape(), " by ", b.shape());
    shape[axis] = std::max(a.size(axis), b.size(axis));
  }
  const auto as_batch = [&](const Tensor& x) {
    const Shape whole = shape.with(-2, x.size(-2)).with(-1, x.size(-1));
    return reshape(x.numel() == whole.numel() ? x : expand(x, whole), {-1, x.size(-2), x.size(-1)});
  };
  return matmul(as_batch(a), b.rank() == 2 ? b : as_batch(b)).reshape(shape.with(-2, a.size(-2)).with(-1, b.size(-1)));
}

}  // namespace

Tensor matmul(const Traced& a, const Tensor& b) {
  const CalledFrom line(a.where);
  if (a.rank() == 0 || b.rank() == 0 || a.size(-1) != b.size(b.rank() > 1 ? -2 : 0) || a.numel() == 0 || b.numel() == 0)
    fail("matmul: cannot multiply ", a.shape(), " by ", b.shape());
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).select(-1, 0);
  if (a.rank() == 1) return matmul(a.unsqueeze(0), b).select(-2, 0);
  if (a.rank() > 3 || b.rank() > a.rank() || (b.rank() == 3 && a.size(0) != b.size(0))) return broadcast_product(a, b);
  if (is_half(a.dtype()) != is_half(b.dtype()) || (is_half(a.dtype()) && a.dtype() != b.dtype()))
    return matmul(to_float32(a), to_float32(b));
  if (a.rank() > b.rank()) {  // One long matrix, so that b's gradient is one product too.
    return matmul((is_half(a.dtype()) ? pitched(a) : dense(a)).reshape({a.size(0) * a.size(1), a.size(2)}), b)
        .reshape(a.shape().with(-1, b.size(-1)));
  }
  const Tensor left = with_dense_rows_or_columns(a);
  const Tensor right = with_dense_rows_or_columns(b);
  const Op op("matmul", {left, right});
  op.require(std::max({a.size(0), a.size(-2), a.size(-1), b.size(-1)}) <= INT_MAX, "an axis of ", a.shape(), " or ",
             b.shape(), " is too long");
  const int batch = a.rank() == 3 ? static_cast<int>(a.size(0)) : 1;
  Tensor out = op.result(a.shape().with(-1, b.size(-1)), a.dtype());
  Profiler::count_products(out.numel() * a.size(-1));
  op.run(kernels::Matmul{
      .batch = batch, .a = matrices(read(left)), .b = matrices(read(right)), .out = matrices(write(out))});
  if (op.recording()) {
    op.record(
        out, [batch, left = Op::save("first factor", left), right = Op::save("second factor", right)](Backward& pass) {
          const auto d_out = matrices(read(pass.d_out()));
          if (const auto [d_left, fresh] = pass.write_or_accumulate(left); left.wanted())
            add_product(pass, batch, d_out, matrices(pass.read(right)).transpose(), matrices(write(d_left)), fresh);
          if (const auto [d_right, fresh] = pass.write_or_accumulate(right); right.wanted())
            add_product(pass, batch, matrices(pass.read(left)).transpose(), d_out, matrices(write(d_right)), fresh);
        });
  }
  return out;
}

}  // namespace kinet
