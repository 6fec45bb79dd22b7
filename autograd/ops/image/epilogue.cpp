#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/epilogue.h>

#include <algorithm>
#include <utility>

namespace kinet {
namespace {

using kernels::octet_size;

Tensor channels_of(const Tensor& x, int64_t begin, int64_t end) { return x.defined() ? x.channels(begin, end) : x; }

// The first channel of `part`, if it is whole octets of all the activation's pixels.
std::optional<int64_t> place_in(const SavedActivation& activation, const Layout& part) {
  const int64_t begin = part.offset - activation.out.offset;
  const int64_t end = begin + part.shape[-1];
  const int64_t channels = activation.out.shape[-1];
  const bool fits = begin >= 0 && end <= channels && begin % octet_size == 0 &&
                    (end % octet_size == 0 || end == channels) && activation.out.slice(-1, begin, end) == part;
  return fits ? std::optional(begin) : std::nullopt;
}

}  // namespace

bool Tail::is_layer_scale() const {
  return activation.kind() == ActivationKind::none && gain.defined() && !added.defined() && !offset.defined() &&
         !share.defined() && leak == 1;
}

kernels::Tail Tail::arguments(const Op& op, const Shape& shape) const {
  op.require_per_channel("gain", gain, shape[3]);
  op.require_per_channel("offset", offset, shape[3]);
  for (const Tensor& map : {skip, share})
    op.require(!map.defined() || map.shape() == shape, "its result is ", shape, " and cannot be mixed with ",
               map.shape());
  op.require(!added.defined() ||
                 (!skip.defined() && added.shape().with_channels(shape[3]) == shape && added.size(3) <= shape[3]),
             "cannot add ", added.shape(), " to its result, ", shape);
  return {read(added.defined() ? added : skip), added.defined(), read(gain), read(offset), read(share), leak};
}

kernels::Nonlinearity SavedActivation::arguments(const Backward& b, int64_t begin, int64_t end) const {
  return {kind, leak, read(channels_of(b.value(slope), begin, end))};
}

Access<float> SavedActivation::d_slope(Backward& b, int64_t begin, int64_t end) const {
  return slope.wanted() ? b.add_to({slope.gradient, slope.layout.slice(0, begin, end)}) : Access<float>();
}

kernels::Outlet outlet_for(Backward& b, const Target& x) {
  kernels::Outlet outlet{b.add_once_to(x)};
  const std::shared_ptr<SavedActivation> activation = x.gradient->activation.lock();
  const std::optional<int64_t> begin =
      activation && Backward::completes(x) ? place_in(*activation, x.layout) : std::nullopt;
  if (!begin) return outlet;
  const int64_t end = *begin + x.shape()[-1];
  outlet.before = read(b.value(activation->before).channels(*begin, end));
  outlet.activation = activation->arguments(b, *begin, end);
  outlet.d_slope = activation->d_slope(b, *begin, end);
  for (int64_t c = *begin; c < end; c += octet_size) activation->passed[c / octet_size] = true;
  return outlet;
}

EpilogueGradients::Rest EpilogueGradients::operator()(Backward& b, bool may_leave_bias) const {
  const Tensor& d_out = b.d_out();
  const int64_t channels = d_out.size(3);
  if (scales) {
    b.pass_on(skip);
    const Tensor d_sums = b.result(d_out.shape(), d_out.dtype());
    b.run(kernels::EpilogueBackward{read(d_out), b.read(activation->before), activation->arguments(b, 0, channels),
                                    write(d_sums), b.add_once_to(residual), b.add_to(bias),
                                    activation->d_slope(b, 0, channels), true});
    return {d_sums};
  }
  b.pass_on(residual);
  // A retained graph starts afresh.
  const std::vector<bool> passed = activation
                                       ? std::exchange(activation->passed, std::vector<bool>(activation->passed.size()))
                                       : std::vector<bool>();
  for (auto first = passed.begin(); (first = std::find(first, passed.end(), false)) != passed.end();) {
    const int64_t begin = (first - passed.begin()) * octet_size;
    first = std::find(first, passed.end(), true);
    const int64_t end = std::min((first - passed.begin()) * octet_size, channels);
    const bool whole = end - begin == channels;
    const Tensor part = d_out.channels(begin, end);
    b.run(kernels::EpilogueBackward{.d_out = read(part),
                                    .before = read(b.value(activation->before).channels(begin, end)),
                                    .activation = activation->arguments(b, begin, end),
                                    .d_before = write(part),
                                    .d_bias = b.add_to(whole ? bias : Target()),
                                    .d_slope = activation->d_slope(b, begin, end)});
    if (whole) return {d_out};
  }
  if (may_leave_bias || !bias.wanted()) return {d_out, bias};
  b.run(kernels::EpilogueBackward{.d_out = read(d_out), .d_bias = b.add_to(bias)});
  return {d_out};
}

void EpilogueGradients::offer_activation(const Tensor& out) const {
  if (activation && !scales && fuses(out) && is_half(out.dtype())) out.storage()->gradient()->activation = activation;
}

FusedEpilogue::FusedEpilogue(const Tensor& bias, const Fused& fused, const Tail& tail)
    : bias_(dense_float32(bias)),
      residual_(pitched(fused.residual)),
      activation_(tail.activation.kind() != ActivationKind::none ? tail.activation : fused.activation),
      slope_(dense_float32(activation_.slope())),
      into_(fused.into),
      type_(fused.type),
      tail_{{},
            pitched(tail.added),
            dense_float32(tail.gain),
            dense_float32(tail.offset),
            pitched(tail.skip),
            pitched(tail.share),
            tail.leak} {}

std::vector<Tensor> FusedEpilogue::after(std::vector<Tensor> inputs) const {
  inputs.insert(inputs.end(), {bias_, residual_, slope_});
  for (const Tensor& more : tail_.goes_on() ? tail_.tensors() : std::vector<Tensor>()) inputs.push_back(more);
  return inputs;
}

Tensor FusedEpilogue::output(Op& op, const Shape& shape, const Tensor& x, DType operands) {
  op.require_per_channel("bias", bias_, shape[3]);
  op.require_per_channel("slope", slope_, shape[3]);
  op.require(!residual_.defined() || residual_.shape() == shape, "its residual must be ", shape, ", got ",
             residual_.shape());
  Tensor out = op.output(shape, type_.value_or((residual_.defined() ? residual_ : x).dtype()), into_);
  // The activation keeps its input: the output may be overwritten, and a negative slope hides the sign.
  if (op.recording() && (activation_.kind() != ActivationKind::none || tail_.goes_on()))
    before_ = op.result(shape, is_half(operands) ? out.dtype() : operands);
  return out;
}

kernels::Epilogue FusedEpilogue::arguments() const {
  return {.bias = read(bias_),
          .residual = read(residual_),
          .activation = {activation_.kind(), activation_.leak(), read(slope_)},
          .before = write(before_)};
}

void FusedEpilogue::recompute(const Op& op, const Tensor& out) const {
  if (!before_.defined() || into_.defined() || tail_.goes_on()) return;
  op.recompute(
      out, before_,
      [before = Op::save("activation's input", before_), slope = Op::save("slope", slope_), kind = activation_.kind(),
       leak = activation_.leak()](const Recomputation& again, const Tensor& values) {
        again.run(
            kernels::ApplyEpilogue{again.read(before), {.activation = {kind, leak, again.read(slope)}}, write(values)});
      });
}

EpilogueGradients FusedEpilogue::gradients(const Tensor& out) const {
  EpilogueGradients all{Op::target(bias_), Op::target(residual_), nullptr, tail_.goes_on(), Op::target(tail_.skip)};
  if (!before_.defined()) return all;
  all.activation = std::make_shared<SavedActivation>(SavedActivation{
      out.layout(), all.scales ? ActivationKind::prelu : activation_.kind(), activation_.leak(),
      all.scales ? Op::save("gain", tail_.gain) : Op::save("slope", slope_), Op::save("activation's input", before_),
      std::vector<bool>(ceil_div<int64_t>(out.size(3), octet_size))});
  return all;
}

}  // namespace kinet
