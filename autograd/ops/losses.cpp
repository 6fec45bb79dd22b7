#include <kinet/autograd/execution/custom_op.h>
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/losses.h>
#include <kinet/autograd/tuner.h>
#include <kinet/kernels/indexing.h>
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
  const auto composed = [radius](const Tensor& first, const Tensor& second) {
    return loss("census_loss", {first, second}, [radius](const Operands& in) {
      return kernels::Census{.a = read(in[0]), .b = read(in[1]), .radius = radius};
    });
  };
  if (!fuses(a) || a.shape() != b.shape() || a.numel() == 0 || a.size(3) < kernels::vec8_size) return composed(a, b);
  const auto fused = [radius](const Tensor& first, const Tensor& second) {
    return census_of_features(first, second, radius);
  };
  return fused_or_composed(text("census loss with radius ", radius), fused, composed, a, b);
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

namespace {

Tensor reduced(const Tensor& losses, Reduction reduction) {
  return reduction == Reduction::mean ? mean(losses) : reduction == Reduction::sum ? sum(losses) : losses;
}

void require_like_target(const char* name, const Tensor& x, const Tensor& target) {
  if (x.shape() != target.shape())
    fail(name, ": cannot compare ", x.shape(), " with ", target.shape(), ". Use expand() if one is to be repeated.");
}

Tensor difference(const char* name, const Tensor& x, const Tensor& target) {
  require_like_target(name, x, target);
  return to_float32(x) - to_float32(target);
}

}  // namespace

Tensor log_softmax(const Traced& x, int axis) {
  const CalledFrom line(x.where);
  if (x.numel() == 0) fail("log_softmax: ", x.shape(), " is empty");
  const Tensor turned = x.transpose(axis, -1);
  const Tensor rows = pitched(turned).reshape({1, 1, -1, x.size(axis)});
  const Op op("log_softmax", {rows});
  const Tensor out = op.result(rows.shape(), x.dtype());
  op.run(kernels::LogSoftmax{read(rows), {}, write(out)});
  if (op.recording()) {
    op.record(out, [rows = Op::target(rows), y = Op::save("output", out)](Backward& b) {
      b.run(kernels::LogSoftmax{b.read(y), read(b.d_out()), write(b.write_or_accumulate(rows))});
    });
  }
  return out.reshape(turned.shape()).transpose(axis, -1);
}

Tensor cross_entropy(const Traced& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const CalledFrom line(logits.where);
  const float smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    fail("cross_entropy: the label smoothing must be from 0 to 1, not ", smoothing);
  const bool has_chances = target.shape() == logits.shape() && is_floating(target.dtype());
  if (logits.rank() == 0 || (!has_chances && target.unsqueeze(-1).shape() != logits.shape().with(-1, 1)))
    fail("cross_entropy: a target of ", target.shape(), " does not fit logits of ", logits.shape(),
         ", whose last axis is the classes");
  const Tensor logs = log_softmax(to_float32(logits));
  const auto smoothed = [&](const Tensor& picked) {
    return -(smoothing > 0 ? (1 - smoothing) * picked + smoothing * mean(logs, {-1}) : picked).select(-1, 0);
  };
  if (has_chances) return reduced(smoothed(sum(logs * target, {-1})), options.reduction);
  const Tensor classes = cast(target.detach(), DType::float32);
  const Tensor counted = ne(classes, static_cast<double>(options.ignore_index));
  const Tensor losses = where(counted, smoothed(gather(logs, -1, where(counted, classes, 0).unsqueeze(-1))), 0);
  return options.reduction == Reduction::mean ? sum(losses) / sum(counted) : reduced(losses, options.reduction);
}

Tensor mse_loss(const Traced& x, const Tensor& target, Reduction reduction) {
  const CalledFrom line(x.where);
  return reduced(pow(difference("mse_loss", x, target), 2), reduction);
}

Tensor l1_loss(const Traced& x, const Tensor& target, Reduction reduction) {
  const CalledFrom line(x.where);
  return reduced(abs(difference("l1_loss", x, target)), reduction);
}

// It has a gradient of its own, which stays finite at 0 and 1.
Tensor binary_cross_entropy(const Traced& probabilities, const Tensor& target, Reduction reduction) {
  const CalledFrom line(probabilities.where);
  require_like_target("binary_cross_entropy", probabilities, target);
  const auto losses = [](const std::vector<Tensor>& in) {
    const auto surprise = [](const Tensor& chance) { return -clamp(log(chance), -100, 0); };
    return in[1] * surprise(in[0]) + (1 - in[1]) * surprise(1 - in[0]);
  };
  const auto gradients = [](const CustomContext& op) {
    const Tensor p = op.input(0);
    return std::vector{op.d_output() * (p - op.input(1)) / clamp(p * (1 - p), 1e-12F, 1),
                       op.wants(1) ? op.d_output() * log((1 - p) / p) : Tensor()};
  };
  return reduced(custom_op("binary_cross_entropy", {to_float32(probabilities), to_float32(target)}, losses, gradients),
                 reduction);
}

Tensor binary_cross_entropy_with_logits(const Traced& logits, const Tensor& target, Reduction reduction) {
  const CalledFrom line(logits.where);
  require_like_target("binary_cross_entropy_with_logits", logits, target);
  const Tensor x = to_float32(logits);
  const Tensor wanted = to_float32(target);
  return reduced(wanted * softplus(-x) + (1 - wanted) * softplus(x), reduction);
}

}  // namespace kinet
