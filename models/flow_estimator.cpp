#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/models/flow_estimator.h>
#include <kinet/models/flow_model.h>
#include <kinet/models/weights.h>

namespace kinet {

FlowEstimator::FlowEstimator(const Path& weights, const FlowEstimatorOptions& options)
    : FlowEstimator(read_weights(weights, options.model), options) {}

FlowEstimator::FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options)
    : name_(weights.model->name), warm_start_(options.warm_start) {
  weights.require_task(TaskKind::flow);
  if (warm_start_ && name_ != "rpknet") fail<UsageError>(name_, " has no warm start. Leave it out, or use rpknet.");
  settings_ = weights.settle(options.settings);
  model_ = weights.instantiate(Stream::create(options.device, {options.threads, options.precision}), settings_);
}

Tensor FlowEstimator::flow_between(const Tensor& first, const Tensor& last) {
  require_one_size(size_of(first), size_of(last));
  if (first.shape() != previous_frames_) reset();
  const auto prediction = dynamic_cast<const FlowModel&>(*model_).predict(first, last, Phase::inference, previous_);
  if (warm_start_) previous_ = prediction.coarse;
  previous_frames_ = first.shape();
  return prediction.flows.back();
}

FlowField FlowEstimator::estimate(const Image& first, const Image& last) {
  const NoGrad unrecorded;
  const Stream& stream = model_->parameters().stream();
  return to_flow(flow_between(to_tensor(first, stream), to_tensor(last, stream)));
}

Image FlowEstimator::carry(const Image& first, const Image& last, float time) {
  if (!(time >= 0 && time <= 1)) fail<UsageError>("the time must be from 0 to 1, not ", time);
  const NoGrad unrecorded;
  const Tensor from = to_tensor(first, model_->parameters().stream());
  const Tensor to = to_tensor(last, from.stream());
  const Tensor flow = flow_between(from, to);
  if (!all_finite(flow)) fail<NonFinite>("the flow holds NaN or infinity. Check the weights.");
  const Tensor magnitude = leaky_relu(from - warp(to, flow), -1);
  const Tensor carried = splat(concat({from, full(from.shape().with_channels(1), 1, from.stream())}), time * flow,
                               -20 * mean(magnitude, {3}), "soft-zeroeps");
  const Tensor faded = (1 - time) * from + time * to;
  return to_image(multiply_add(1 - carried.last_channels(1), faded, carried.channels(0, 3)),
                  std::max(first.bits(), last.bits()));
}

}  // namespace kinet
