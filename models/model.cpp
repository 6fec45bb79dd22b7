#include <kinet/autograd/precision.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/models/model.h>

namespace kinet {

void Model::configure(ModelSettings settings) {
  read_config(settings);
  settings_ = std::move(settings);
}

const InterpolationModel& Model::as_interpolation_model() const { fail("this model does not interpolate frames."); }
const FlowModel& Model::as_flow_model() const { fail("this model does not estimate optical flow."); }
const TrackingModel& Model::as_tracking_model() const { fail("this model does not track objects."); }

const std::string& Model::setting(const std::string& name) const {
  if (!settings_.contains(name)) fail("the model has no setting '", name, "'. Make it with ModelInfo::make.");
  return settings_.at(name);
}

double Model::number(const std::string& name) const { return parse_number<double>(setting(name)).value(); }

Tensor Model::checked(const char* what, const Tensor& result, const Shape& shape) {
  if (result.defined() && result.shape() == shape) return to_float32(result);
  fail("the network's ", what, " is ", result.defined() ? text(result.shape()) : "missing", ", but must be ", shape,
       ". Images are [N, H, W, C], and padding must be taken off with unpad().");
}

}  // namespace kinet
