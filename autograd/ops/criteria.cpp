#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/criteria.h>
#include <kinet/autograd/ops/elementwise.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/kernels/indexing.h>

namespace kinet {
namespace {

Tensor reduced(const Tensor& losses, Reduction reduction) {
  return reduction == Reduction::mean ? mean(losses) : reduction == Reduction::sum ? sum(losses) : losses;
}

Tensor difference(const char* name, const Tensor& x, const Tensor& target) {
  if (x.shape() != target.shape())
    fail(name, ": cannot compare ", x.shape(), " with ", target.shape(), ". Use expand() if one is to be repeated.");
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

}  // namespace kinet
