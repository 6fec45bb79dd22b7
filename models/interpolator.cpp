#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/interpolator.h>
#include <kinet/models/weights.h>

#include <algorithm>

namespace kinet {

Interpolator::Interpolator(const Path& weights, const InterpolatorOptions& options) : scale_(options.scale) {
  const Weights stored = read_weights(weights, options.model);
  name_ = stored.model->name;
  model_ = stored.instantiate(Stream::create(options.device, {options.threads, options.precision}));
}

Image Interpolator::interpolate(const Image& first, const Image& last, float time) const {
  if (first.size() != last.size()) {
    fail("the frames differ in size, ", first.size(), " and ", last.size(), ". Resize or crop one of them.");
  }
  if (!(time >= 0 && time <= 1)) fail<UsageError>("the time must be from 0 to 1, not ", time);
  const NoGrad unrecorded;
  const Stream& stream = model_->parameters().stream();
  const auto& network = dynamic_cast<const Ifrnet&>(*model_);
  const Tensor frame =
      network.interpolate(to_tensor(first, stream), to_tensor(last, stream), full({1}, time, stream), scale_).frame;
  return to_image(frame, std::max(first.bits(), last.bits()));
}

}  // namespace kinet
