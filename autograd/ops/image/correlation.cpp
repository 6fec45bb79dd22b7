#include <kinet/autograd/copy.h>
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/correlation.h>
#include <kinet/autograd/ops/image/flow.h>
#include <kinet/autograd/ops/image/pooling.h>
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

kernels::SearchWindow window_in(const Shape& map, const kernels::Pixels<const float>& flow, int radius) {
  return {flow, radius, static_cast<int>(map[1]), static_cast<int>(map[2])};
}

Tensor empty_window(const Op& op, const Tensor& image, int64_t side, DType type = DType::float32) {
  return op.result(image.shape().with_channels(side * side), type);
}

// Whole pixels do not move with a small change of the flow, so here and in `pick_products` it gets no gradient.
Tensor window_products(const Tensor& a, const Tensor& b, const Tensor& flow, int radius) {
  const Op op("correlation", {a, b});
  const kernels::SearchWindow window = window_in(b.shape(), read(flow), radius);
  Tensor out = empty_window(op, a, window.side());
  op.run(kernels::WindowProducts{window, read(a), read(b), write(out)});
  if (op.recording()) {
    op.record(out, [first = Op::save("first features", a), second = Op::save("second features", b),
                    flow = Op::save("flow", flow), radius](Backward& pass) {
      pass.run(kernels::WindowProductsBackward{
          window_in(second.shape(), pass.read(flow), radius), pass.read(first), pass.read(second), read(pass.d_out()),
          write(pass.accumulate_into(first)), write(pass.accumulate_into(second))});
    });
  }
  return out;
}

Tensor pick_products(const Tensor& pairs, const Shape& map, const Tensor& flow, int radius) {
  const Op op("correlation", {pairs});
  const kernels::SearchWindow window = window_in(map, read(flow), radius);
  Tensor out = empty_window(op, pairs, window.side());
  op.run(kernels::PickProducts{window, false, read(pairs), write(out)});
  if (op.recording()) {
    op.record(out, [pairs = Op::target(pairs), flow = Op::save("flow", flow), map, radius](Backward& b) {
      b.run(kernels::PickProducts{window_in(map, b.read(flow), radius), true, read(b.d_out()),
                                  write(b.accumulate_into(pairs))});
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
  if (!fuses(a) || !is_half(a.dtype()) || b.dtype() != a.dtype() || radius > kernels::CorrelationLookup::most_radius ||
      any_needs_grad({a, b, flow}))
    return composed(a, b, flow);
  const auto fused = [&](const Tensor& first, const Tensor& second, const Tensor& shifts) {
    const std::vector in{operand(first, a.dtype()), operand(second, a.dtype()), shifts};
    const Op op("correlation", in);
    Tensor out = empty_window(op, first, 2 * radius + 1, type);
    op.run(kernels::CorrelationLookup{window_in(second.shape(), read(shifts), radius), read(in[0]), read(in[1]), scale,
                                      write(out)});
    return out;
  };
  return fused_or_composed(text("correlation with radius ", radius), fused, composed, a, b, flow);
}

}  // namespace

Tensor correlate(const Traced& a, const Tensor& b, int radius) {
  const CalledFrom line(a.where);
  require_pair(Op("correlation", {a, b}), a, b, radius);
  return look_up(pitched(a), pitched(b), {}, radius, 1, DType::float32);
}

Correlation::Correlation(const Tensor& a, const Tensor& b, int radius, CorrelationMode mode, int levels)
    : a_(pitched(a)), radius_(radius), levels_{{pitched(b)}} {
  require_pair(Op("correlation", {a, b}), a, b, radius);
  if (levels < 1 || levels > 16) fail("correlation: the levels must be from 1 to 16, not ", levels);
  for (int level = 1; level < levels; ++level) {
    const Tensor finer = levels_.back().b;
    const float zoom = std::ldexp(1.0F, -level);
    const bool has_pixels = finer.size(1) > 1 && finer.size(2) > 1;
    levels_.push_back({.b = has_pixels ? avg_pool2d(finer, 2) : 0 * finer.slice(1, 0, 1).slice(2, 0, 1).detach(),
                       .zoom = full({}, zoom, a.stream()),
                       .drift = (zoom - 1) * pixel_grid(a.size(1), a.size(2), a.stream())});
  }
  if (mode == CorrelationMode::local) return;
  const auto tokens = [](const Tensor& map) { return to_float32(map).reshape({map.size(0), -1, map.size(3)}); };
  const Tensor rows = tokens(a_);
  for (Level& level : levels_)
    level.pairs = matmul(rows, tokens(level.b).permute({0, 2, 1})).reshape(a.shape().with_channels(-1));
}

Tensor Correlation::operator()(const Traced& flow) const {
  const CalledFrom line(flow.where);
  Op("correlation", {a_, flow}).require_flow(a_, flow);
  const Tensor finest = pitched_float32(flow);
  const float scale = 1 / std::sqrt(static_cast<float>(a_.size(3)));
  std::vector<Tensor> windows;
  for (const auto& [b, pairs, zoom, drift] : levels_) {
    const Tensor shifts = zoom.defined() ? multiply_add(finest, zoom, drift) : finest;
    windows.push_back(pairs.defined()
                          ? blend(pick_products(pairs, b.shape(), shifts, radius_), shifts, radius_, scale, a_.dtype())
                          : look_up(a_, b, shifts, radius_, scale, a_.dtype()));
  }
  return windows.size() == 1 ? windows[0] : concat(windows);
}

}  // namespace kinet
