#include <kinet/autograd/ops.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/models/flow_model.h>
#include <kinet/train/teacher.h>

#include <algorithm>

namespace kinet {

Teacher::Teacher(const Weights& weights, const Stream& stream, bool graphs)
    : model_(weights.instantiate(stream)), replay_(stream, graphs && weights.model->replayable) {}

void Teacher::label(NamedTensors& batch, int passes) {
  const NoGrad unrecorded;
  const FlowModel& model = model_->as_flow_model();
  const auto flows_from_middle = [&](const Replay::Tensors& frames) {
    const FlowModel::Encoded middle = model.encode(frames[1]);
    const auto flow_to = [&](const Tensor& end) {
      return refine_if_asked(model, frames[1], end, model.match(middle, model.encode(end)).flows.back());
    };
    return Replay::Tensors{concat({flow_to(frames[0]), flow_to(frames[2])})};
  };
  const Tensor& truth = batch.at("middle");
  const int64_t count = truth.size(0);
  const int64_t pieces = std::min<int64_t>(passes, count);
  const Tensor flow = Tensor::empty(truth.shape().with_channels(4), truth.stream());
  for (int64_t pass = 0; pass < pieces; ++pass) {
    const auto piece = [&](const Tensor& all) {
      return all.slice(0, pass * count / pieces, (pass + 1) * count / pieces);
    };
    assign(piece(flow),
           replay_.run(0, {piece(batch.at("first")), piece(truth), piece(batch.at("last"))}, flows_from_middle)[0]);
  }
  const auto has_flow = batch.extract("has_flow");
  batch["flow"] = has_flow ? where(has_flow.mapped().reshape({count, 1, 1, 1}), batch.at("flow"), flow) : flow;
}

}  // namespace kinet
