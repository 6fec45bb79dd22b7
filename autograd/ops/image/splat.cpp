#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/splat.h>
#include <kinet/kernels/splat.h>

namespace kinet {
namespace {

using kernels::Guard;

Tensor blank(const Op& op, const Shape& shape, float value = 0) { return full(shape, value, op.stream()); }

// The peaks scale a quotient's two sides alike, so they need no gradient.
Tensor spread(const Tensor& values, const Tensor& flow, const Tensor& metric, const Tensor& peaks) {
  const Op op("splat", {values, flow, metric});
  Tensor out = blank(op, values.shape());
  op.run(kernels::Spread{{read(flow), read(metric), read(peaks)}, read(values), write(out)});
  if (op.recording()) {
    op.record(out, [values = Op::save("values", values), flow = Op::save("flow", flow),
                    metric = Op::save("metric", metric), peaks = Op::save("peaks", peaks)](Backward& b) {
      const kernels::Landing landing{b.read(flow), b.read(metric), b.read(peaks)};
      if (values.wanted()) b.run(kernels::Collect{landing, read(b.d_out()), write(b.accumulate_into(values))});
      if (!flow.wanted() && !metric.wanted()) return;
      b.run(kernels::LandingBackward{landing, b.read(values), read(b.d_out()), write(b.accumulate_into(flow)),
                                     write(b.accumulate_into(metric))});
    });
  }
  return out;
}

Guard parse_guard(const Op& op, std::string_view suffix) {
  if (suffix == "-zeroeps") return Guard::zero_epsilon;
  if (suffix == "-clipeps") return Guard::clip_epsilon;
  op.require(suffix.empty() || suffix == "-addeps", "a mode cannot end in '", suffix,
             "'. Use -addeps, -zeroeps or -clipeps.");
  return Guard::add_epsilon;
}

}  // namespace

Tensor splat(const Traced& values, const Tensor& flow, const Tensor& metric, std::string_view mode) {
  const CalledFrom line(values.where);
  const auto rounded = [](const Tensor& x) { return x.defined() && is_half(x.dtype()); };
  if (rounded(values) || rounded(flow) || rounded(metric))
    return splat(to_float32(values), to_float32(flow), to_float32(metric), mode);
  const Op op("splat", {values, flow, metric});
  op.require_flow(values, flow);
  const std::string_view kind = mode.substr(0, mode.find('-'));
  const Guard guard = parse_guard(op, mode.substr(kind.size()));
  const bool weighted = kind == "linear" || kind == "soft";
  op.require(weighted || kind == "sum" || kind == "avg", "there is no mode '", mode,
             "'. Use sum, avg, linear or soft.");
  const Shape plane = values.shape().with_channels(1);
  op.require(weighted || !metric.defined(), "the mode ", kind,
             " takes no metric. Leave it out, or use linear or soft.");
  op.require(!weighted || (metric.defined() && metric.shape() == plane), "the mode ", kind, " needs a ", plane,
             " metric");

  const Tensor shifts = pitched(flow);
  if (kind == "sum") return spread(pitched(values), shifts, {}, {});
  const Tensor exponents = kind == "soft" ? pitched(metric) : Tensor();
  const Tensor peaks = kind == "soft" ? blank(op, plane, kernels::no_peak) : Tensor();
  if (peaks.defined()) op.run(kernels::Peaks{read(shifts), read(exponents), write(peaks)});
  const Tensor sums =
      spread(kind == "linear" ? concat({values * metric, metric}) : concat({values, blank(op, plane, 1)}), shifts,
             exponents, peaks);
  const Tensor totals = sums.last_channels(1);
  const Tensor constants = op.empty(plane.with_channels(2));
  op.run(kernels::Divisors{guard, read(totals), read(peaks), write(constants)});
  return sums.channels(0, values.size(3)) / multiply_add(totals, constants.channels(0, 1), constants.channels(1, 2));
}

Tensor warp_with_zeros(const Traced& image, const Tensor& flow) {
  const CalledFrom line(image.where);
  const Tensor source = pitched(image);
  const Tensor shifts = pitched_float32(flow);
  const Op op("warp_with_zeros", {source, shifts});
  op.require_flow(image, flow);
  const bool fresh = image.device().is_cuda();
  Tensor out = fresh ? op.result(image.shape(), image.dtype()) : blank(op, image.shape());
  op.run(kernels::Collect{{read(shifts)}, read(source), write(out, fresh)});
  if (op.recording()) {
    op.record(out, [source = Op::save("image", source), shifts = Op::save("flow", shifts)](Backward& b) {
      const kernels::Landing landing{b.read(shifts)};
      if (source.wanted()) b.run(kernels::Spread{landing, read(b.d_out()), write(b.accumulate_into(source))});
      if (shifts.wanted())
        b.run(kernels::LandingBackward{landing, read(b.d_out()), b.read(source), write(b.accumulate_into(shifts))});
    });
  }
  return out;
}

}  // namespace kinet
