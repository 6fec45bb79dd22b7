#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/interpolator.h>
#include <kinet/models/weights.h>

#include <algorithm>

namespace kinet {

Interpolator::Interpolator(const Path& weights, const InterpolatorOptions& options)
    : Interpolator(read_weights(weights, options.model), options) {}

Interpolator::Interpolator(const Weights& weights, const InterpolatorOptions& options)
    : name_(weights.model->name), scale_(options.scale) {
  weights.require_task(TaskKind::interpolation);
  model_ = weights.instantiate(Stream::create(options.device, {options.threads, options.precision}));
}

Image Interpolator::interpolate(const Image& first, const Image& last, float time) const {
  require_one_size(first.size(), last.size());
  if (!(time >= 0 && time <= 1)) fail<UsageError>("the time must be from 0 to 1, not ", time);
  const NoGrad unrecorded;
  const Stream& stream = model_->parameters().stream();
  const auto& network = dynamic_cast<const Ifrnet&>(*model_);
  const Tensor frame =
      network.interpolate(to_tensor(first, stream), to_tensor(last, stream), full({1}, time, stream), scale_).frame;
  return to_image(frame, std::max(first.bits(), last.bits()));
}

}  // namespace kinet
