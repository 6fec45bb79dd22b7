#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/core/host_device.h>
#include <kinet/models/flow_model.h>

namespace kinet {

FlowModel::Prediction FlowModel::predict(const Tensor& first, const Tensor& last, Phase phase,
                                         const Tensor& previous) const {
  if (first.rank() != 4 || first.size(3) != 3 || first.numel() == 0 || last.shape() != first.shape()) {
    fail("a flow model needs two [N, H, W, 3] frames of one size, got ", first.shape(), " and ", last.shape());
  }
  return forward(first, last, phase, previous);
}

Losses FlowModel::loss_of(const Prediction& prediction, const NamedTensors& batch) const {
  const auto gamma = static_cast<float>(number("gamma"));
  Losses losses;
  Tensor error;
  for (const Tensor& flow : prediction.flows) {
    error = flow_loss(flow, batch.at("flow"), batch.at("valid"));
    losses.total = losses.total.defined() ? gamma * losses.total + error : error;
  }
  losses.terms["l1"] = error;
  return losses;
}

Padding FlowModel::padding_for(const Tensor& frame, int stride) const {
  const int64_t rows = round_up<int64_t>(frame.size(1), stride) - frame.size(1);
  const int64_t columns = round_up<int64_t>(frame.size(2), stride) - frame.size(2);
  const int64_t top = setting("padding") == "bottom" ? 0 : rows / 2;
  return {top, rows - top, columns / 2, columns - columns / 2, Border::replicate};
}

Tensor reverse_colours(const Tensor& image) {
  return concat({image.channels(2, 3), image.channels(1, 2), image.channels(0, 1)});
}

}  // namespace kinet
