#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/models/config.h>
#include <kinet/models/flow_model.h>

namespace kinet {

FlowModel::Prediction FlowModel::predict(const Tensor& first, const Tensor& last, Phase phase,
                                         const Tensor& previous) const {
  if (first.rank() != 4 || first.size(3) != 3 || first.numel() == 0 || last.shape() != first.shape()) {
    fail("a flow model needs two [N, H, W, 3] frames of one size, got ", first.shape(), " and ", last.shape());
  }
  // Tensor cores do better with both frames as one batch. In fp32 they go one at a time, which takes less memory and
  // gives the very bits of `encode` and `match`.
  if (!(phase == Phase::inference ? first.device().is_cuda() && first.stream().precision() != Precision::fp32
                                  : shares_statistics())) {
    const Encoded from = encode({first}, phase);
    return checked_decode(from, encode({last}, phase), phase, previous);
  }
  return decode_both(encode_both(first, last, phase), phase, previous);
}

FlowModel::Prediction FlowModel::decode_both(const Encoded& both, Phase phase, const Tensor& previous) const {
  Encoded from = both;
  Encoded to = both;
  for (Tensor& map : from.maps) map = map.slice(0, 0, map.size(0) / 2);
  for (Tensor& map : to.maps) map = map.slice(0, map.size(0) / 2, map.size(0));
  return checked_decode(from, to, phase, previous);
}

Losses FlowModel::loss_of(const Prediction& prediction, const NamedTensors& batch) const {
  Losses losses;
  Tensor error;
  for (const Tensor& flow : prediction.flows) {
    error = flow_loss(flow, batch.at("flow"), batch.at("valid"));
    losses.total = losses.total.defined() ? flow_config_.gamma * losses.total + error : error;
  }
  losses.terms["l1"] = error;
  return losses;
}

FlowModel::Encoded FlowModel::encode(const Tensor& frame) const { return encode({frame}, Phase::inference); }

FlowModel::Prediction FlowModel::match(const Encoded& first, const Encoded& last, const Tensor& previous) const {
  return checked_decode(first, last, Phase::inference, previous);
}

FlowModel::Encoded FlowModel::encode(const Frames& frames, Phase phase) const {
  const Tensor& frame = frames.at(0);
  if (frame.rank() != 4 || frame.size(3) != 3 || frame.numel() == 0)
    fail("a flow model needs [N, H, W, 3] frames, got ", frame.shape());
  Encoded result = encoded(size_of(frame), {});
  result.maps = features(frames, result.padding, phase);
  return result;
}

FlowModel::Prediction FlowModel::checked_decode(const Encoded& first, const Encoded& last, Phase phase,
                                                const Tensor& previous) const {
  if (first.maps.empty()) fail("the network's features() gave no map. Return at least one.");
  Prediction prediction = decode(first, last, phase, previous);
  if (prediction.flows.empty()) prediction.flows.emplace_back();
  for (Tensor& flow : prediction.flows)
    flow = checked("flow", flow, {first.maps[0].size(0), first.size.height, first.size.width, 2});
  return prediction;
}

FlowModel::Encoded FlowModel::encoded(Size size, std::vector<Tensor> maps) const {
  const int64_t rows = round_up(size.height, stride_) - size.height;
  const int64_t columns = round_up(size.width, stride_) - size.width;
  const int64_t top = flow_config_.pads_at_bottom ? 0 : rows / 2;
  return {size, {top, rows - top, columns / 2, columns - columns / 2, Border::replicate}, std::move(maps)};
}

void FlowModel::read_config(const ModelSettings& settings) {
  flow_config_ = {.pads_at_bottom = setting_word(settings, "padding") == "bottom",
                  .gamma = setting_number<float>(settings, "gamma")};
}

CorrelationMode correlation_mode(const ModelSettings& settings) {
  return setting_word(settings, "corr-mode") == "allpairs" ? CorrelationMode::all_pairs : CorrelationMode::local;
}

Tensor both_frames(const Tensor& first, const Tensor& last) {
  Layout both = first.layout();
  both.shape[0] *= 2;
  const bool adjacent =
      first.storage() == last.storage() && both.slice(0, first.size(0), both.shape[0]) == last.layout();
  return adjacent && !needs_grad(first) && !needs_grad(last) ? Tensor(first.storage(), both).detach()
                                                             : concat({first, last}, 0);
}

}  // namespace kinet
