#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/correlation.h>
#include <kinet/autograd/ops/matmul.h>
#include <kinet/autograd/tuner.h>
#include <kinet/kernels/correlation.h>

namespace kinet {
namespace {

void require_pair(const Op& op, const Tensor& a, const Tensor& b, int radius) {
  op.require_image(a);
  op.require(b.defined() && a.shape() == b.shape(), "cannot compare ", a.shape(), " with ", b.shape());
  op.require(radius >= 0 && radius <= 64, "the radius must be from 0 to 64, not ", radius);
}

Tensor empty_window(const Op& op, const Tensor& image, int64_t side, DType type = DType::float32) {
  return op.result(image.shape().with_channels(side * side), type);
}

// Whole pixels do not move with a small change of the flow, so here and in `pick_products` it gets no gradient.
Tensor window_products(const Tensor& a, const Tensor& b, const Tensor& flow, int radius) {
  const Op op("correlation", {a, b});
  require_pair(op, a, b, radius);
  const kernels::SearchWindow window{read(flow), radius};
  Tensor out = empty_window(op, a, window.side());
  op.run(kernels::WindowProducts{window, read(a), read(b), write(out)});
  if (op.recording()) {
    op.record(out, [first = Op::save("first features", a), second = Op::save("second features", b),
                    flow = Op::save("flow", flow), radius](Backward& pass) {
      pass.run(kernels::WindowProductsBackward{{pass.read(flow), radius},
                                               pass.read(first),
                                               pass.read(second),
                                               read(pass.d_out()),
                                               write(pass.accumulate_into(first)),
                                               write(pass.accumulate_into(second))});
    });
  }
  return out;
}

Tensor pick_products(const Tensor& pairs, const Tensor& flow, int radius) {
  const Op op("correlation", {pairs});
  const kernels::SearchWindow window{read(flow), radius};
  Tensor out = empty_window(op, pairs, window.side());
  op.run(kernels::PickProducts{window, false, read(pairs), write(out)});
  if (op.recording()) {
    op.record(out, [pairs = Op::target(pairs), flow = Op::save("flow", flow), radius](Backward& b) {
      b.run(kernels::PickProducts{{b.read(flow), radius}, true, read(b.d_out()), write(b.accumulate_into(pairs))});
    });
  }
  return out;
}

Tensor blend(const Tensor& products, const Tensor& flow, int radius, float scale, DType type) {
  const Op op("correlation", {products, flow});
  Tensor out = empty_window(op, products, 2 * radius + 1, type);
  op.run(kernels::BlendWindow{{read(flow), radius}, scale, read(products), write(out)});
  if (op.recording()) {
    op.record(out, [target = Op::target(products), products = Op::save_if(needs_grad(flow), "products", products),
                    flow = Op::save("flow", flow), radius, scale](Backward& b) {
      b.run(kernels::BlendWindowBackward{{b.read(flow), radius},
                                         scale,
                                         b.read(products),
                                         read(b.d_out()),
                                         write(b.accumulate_into(target)),
                                         write(b.accumulate_into(flow))});
    });
  }
  return out;
}

// `flow` may be left out.
Tensor look_up(const Tensor& a, const Tensor& b, const Tensor& flow, int radius, float scale, DType type) {
  const auto composed = [&](const Tensor& first, const Tensor& second, const Tensor& shifts) {
    const Tensor products = window_products(first, second, shifts, radius);
    return shifts.defined() ? blend(products, shifts, radius, scale, type) : products;
  };
  if (!fuses(a) || !is_half(a.dtype()) || !b.defined() || b.dtype() != a.dtype() ||
      radius > kernels::CorrelationLookup::most_radius || any_needs_grad({a, b, flow}))
    return composed(a, b, flow);
  const auto fused = [&](const Tensor& first, const Tensor& second, const Tensor& shifts) {
    const std::vector in{operand(first, a.dtype()), operand(second, a.dtype()), shifts};
    const Op op("correlation", in);
    require_pair(op, first, second, radius);
    Tensor out = empty_window(op, first, 2 * radius + 1, type);
    op.run(kernels::CorrelationLookup{{read(shifts), radius}, read(in[0]), read(in[1]), scale, write(out)});
    return out;
  };
  return fused_or_composed(text("correlation with radius ", radius), fused, composed, a, b, flow);
}

}  // namespace

Tensor correlate(const Traced& a, const Tensor& b, int radius) {
  const CalledFrom line(a.where);
  return look_up(pitched(a), pitched(b), {}, radius, 1, DType::float32);
}

Correlation::Correlation(const Tensor& a, const Tensor& b, int radius, CorrelationMode mode)
    : a_(pitched(a)), b_(pitched(b)), radius_(radius) {
  require_pair(Op("correlation", {a, b}), a, b, radius);
  if (mode == CorrelationMode::local) return;
  const Shape tokens{a.size(0), a.size(1) * a.size(2), a.size(3)};
  pairs_ = matmul(to_float32(a_).reshape(tokens), to_float32(b_).reshape(tokens).permute({0, 2, 1}))
               .reshape(a.shape().with_channels(tokens[1]));
}

Tensor Correlation::operator()(const Traced& flow) const {
  const CalledFrom line(flow.where);
  Op("correlation", {a_, flow}).require_flow(a_, flow);
  const Tensor shifts = pitched_float32(flow);
  const float scale = 1 / std::sqrt(static_cast<float>(a_.size(3)));
  return pairs_.defined() ? blend(pick_products(pairs_, shifts, radius_), shifts, radius_, scale, a_.dtype())
                          : look_up(a_, b_, shifts, radius_, scale, a_.dtype());
}

}  // namespace kinet
