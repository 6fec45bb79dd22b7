#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/sampling.h>
#include <kinet/autograd/ops/losses.h>
#include <kinet/kernels/fused/losses.h>
#include <kinet/kernels/losses.h>

namespace kinet {
namespace {

/// The two tensors that are compared, then up to two constants.
using Operands = std::array<Tensor, 4>;

// `describe` makes the kernel's term from dense operands.
template <class Describe>
Tensor loss(const char* name, Operands in, const Describe& describe) {
  using Term = decltype(describe(in));
  for (Tensor& tensor : in) tensor = dense_float32(tensor);
  const Op op(name, {in.begin(), in.end()});
  op.require(in[1].defined() && in[0].shape() == in[1].shape() && in[0].numel() > 0, "cannot compare ", in[0].shape(),
             " with ", in[1].shape());
  Tensor out = op.empty({});
  op.run(kernels::Loss<Term>{.term = describe(in), .out = write(out)});
  if (op.recording()) {
    const std::array saved{Op::save("first input", in[0]), Op::save("second input", in[1]),
                           Op::save("third input", in[2]), Op::save("fourth input", in[3])};
    op.record(out, [saved, describe](Backward& b) {
      const Destination d_a = b.write_or_accumulate(saved[0]);
      const Destination d_b = b.write_or_accumulate(saved[1]);
      b.run(kernels::LossBackward<Term>{
          .term = describe(Operands{b.value(saved[0]), b.value(saved[1]), b.value(saved[2]), b.value(saved[3])}),
          .d_out = read(b.d_out()),
          .d_a = write(d_a.tensor),
          .d_b = write(d_b.tensor),
          .fresh_a = d_a.fresh,
          .fresh_b = d_b.fresh});
    });
  }
  return out;
}

Tensor centre_error(const char* name, kernels::CentreError::Kind kind, const Operands& operands) {
  return loss(name, operands, [kind](const Operands& in) {
    return kernels::CentreError{kind, read(in[0]), read(in[1]), read(in[2]), in[0].numel()};
  });
}

Tensor census_of_features(const Tensor& first, const Tensor& second, int radius) {
  const Tensor a = pitched(first);
  const Tensor b = pitched(second);
  const Op op("census_loss", {a, b});
  Tensor out = op.empty({});
  op.run(kernels::CensusOfFeatures{read(a), read(b), radius, write(out)});
  if (op.recording()) {
    op.record(out, [a = Op::save("first input", a), b = Op::save("second input", b), radius](Backward& pass) {
      pass.run(kernels::CensusOfFeatures{pass.read(a), pass.read(b), radius, nullptr, read(pass.d_out()),
                                         write(pass.write_or_accumulate(a)), write(pass.write_or_accumulate(b))});
    });
  }
  return out;
}

}  // namespace

Tensor charbonnier_loss(const Traced& a, const Tensor& b, float epsilon) {
  const CalledFrom line(a.where);
  return loss("charbonnier_loss", {a, b}, [epsilon](const Operands& in) {
    return kernels::Charbonnier{.a = read(in[0]), .b = read(in[1]), .count = in[0].numel(), .epsilon = epsilon};
  });
}

Tensor flow_loss(const Traced& flow, const Tensor& truth, const Tensor& valid, float limit) {
  const CalledFrom line(flow.where);
  if (flow.rank() != 4 || flow.size(3) != 2 || valid.shape() != flow.shape().with_channels(1)) {
    fail("flow_loss: needs an [N, H, W, 2] flow and a 1-channel mask of its size, got ", flow.shape(), " and ",
         valid.shape());
  }
  return loss("flow_loss", {flow, truth, valid.detach()}, [limit](const Operands& in) {
    return kernels::FlowError{
        .a = read(in[0]), .b = read(in[1]), .valid = read(in[2]), .count = in[0].numel(), .limit = limit};
  });
}

Tensor census_loss(const Traced& a, const Tensor& b, int radius) {
  const CalledFrom line(a.where);
  if (a.rank() != 4) fail("census_loss: needs [N, H, W, C] images, got ", a.shape());
  if (radius < 1 || radius > 64) fail("census_loss: the radius must be from 1 to 64, got ", radius);
  const auto composed = [&] {
    return loss("census_loss", {a, b}, [radius](const Operands& in) {
      return kernels::Census{.a = read(in[0]), .b = read(in[1]), .radius = radius};
    });
  };
  if (!fuses(a) || a.shape() != b.shape() || a.numel() == 0 || a.size(3) < kernels::vec8_size) return composed();
  return validate_fused(
      "census loss", {a}, [&] { return census_of_features(a, b, radius); }, composed);
}

Tensor distillation_loss(const Traced& flow, const Tensor& label, const Tensor& finest, const Tensor& sample_weights) {
  const CalledFrom line(flow.where);
  if (flow.rank() != 4 || flow.size(3) % 2 != 0 || finest.shape() != flow.shape()) {
    fail("distillation_loss: needs flows of one shape with channels in pairs, got ", flow.shape(), " and ",
         finest.shape());
  }
  if (sample_weights.defined() && sample_weights.shape() != Shape{flow.size(0)}) {
    fail("distillation_loss: needs one weight per sample of ", flow.shape(), ", got ", sample_weights.shape());
  }
  const Tensor weights = sample_weights.defined() ? sample_weights.detach() : Tensor();
  return loss("distillation_loss", {flow, label, finest.detach(), weights}, [](const Operands& in) {
    return kernels::Distillation{.a = read(in[0]),
                                 .b = read(in[1]),
                                 .finest = read(in[2]),
                                 .sample_weights = read(in[3]),
                                 .count = in[0].numel(),
                                 .per_sample = in[0].numel() / in[0].size(0)};
  });
}

Tensor background_focal_loss(const Traced& logits, const Tensor& heatmap) {
  const CalledFrom line(logits.where);
  return centre_error("background_focal_loss", kernels::CentreError::background, {logits, heatmap.detach()});
}

Tensor centre_focal_loss(const Traced& logits, const Tensor& weights) {
  const CalledFrom line(logits.where);
  return centre_error("centre_focal_loss", kernels::CentreError::centres, {logits, weights.detach()});
}

Tensor weighted_l1_loss(const Traced& a, const Tensor& b, const Tensor& weights) {
  const CalledFrom line(a.where);
  if (!weights.defined() || weights.shape() != a.shape()) {
    fail("weighted_l1_loss: needs a weight for each element of ", a.shape(), ", got ", weights.shape());
  }
  return centre_error("weighted_l1_loss", kernels::CentreError::distance, {a, b.detach(), weights.detach()});
}

Tensor coarse_distillation_loss(const Tensor& coarse, int factor, const Tensor& label, const Tensor& finest,
                                const Tensor& sample_weights) {
  const auto composed = [&] {
    const auto scale = static_cast<float>(factor);
    return distillation_loss(resize(coarse, {.scale = scale, .gain = scale}), label, finest, sample_weights);
  };
  if (!fuses(coarse) || coarse.rank() != 4 || coarse.size(3) != 4 || needs_grad(label) ||
      finest.shape() != label.shape() ||
      label.shape() != Shape{coarse.size(0), factor * coarse.size(1), factor * coarse.size(2), 4} ||
      (sample_weights.defined() && sample_weights.shape() != Shape{coarse.size(0)}))
    return composed();
  const auto fused = [&] {
    const std::vector in{pitched_float32(coarse), pitched_float32(label), pitched_float32(finest.detach()),
                         sample_weights.defined() ? dense_float32(sample_weights.detach()) : Tensor()};
    const Op op("distillation_loss", in);
    Tensor out = op.empty({});
    op.run(kernels::CoarseDistillation{read(in[0]), factor, read(in[1]), read(in[2]), read(in[3]), write(out)});
    if (!op.recording()) return out;
    const std::array saved{Op::save("flow", in[0]), Op::save("label", in[1]), Op::save("finest flow", in[2]),
                           Op::save("weights", in[3])};
    op.record(out, [saved, factor](Backward& b) {
      b.run(kernels::CoarseDistillation{b.read(saved[0]), factor, b.read(saved[1]), b.read(saved[2]), b.read(saved[3]),
                                        nullptr, read(b.d_out()), write(b.write_or_accumulate(saved[0]))});
    });
    return out;
  };
  return validate_fused("distillation loss", {coarse}, fused, composed);
}

}  // namespace kinet
