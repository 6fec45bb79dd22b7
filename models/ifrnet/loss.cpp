#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/models/ifrnet/ifrnet.h>

namespace kinet {

Losses Ifrnet::loss(const NamedTensors& batch) const {
  const auto entry = [&](const char* name) {
    if (!batch.contains(name)) fail("IFRNet's loss needs '", name, "' in its batch");
    return batch.at(name);
  };
  const Tensor truth = entry("middle");
  if (truth.rank() != 4 || truth.size(1) % stride != 0 || truth.size(2) % stride != 0) {
    fail("IFRNet trains on crops whose sides are multiples of ", stride, ", got ", truth.shape());
  }
  Intermediates kept;
  const Prediction prediction = decode(encode_pair(entry("first"), entry("last")), entry("time"), &kept);

  NamedTensors terms;
  terms["charbonnier"] = charbonnier_loss(prediction.frame, truth);
  terms["census"] = census_loss(mean(prediction.frame, {3}), mean(truth, {3}), 3);

  // The decoders' features should have the local structure of the true frame's. Both sides get a gradient.
  const std::vector<Tensor> true_features = encode(truth - kept.mean, 3);
  const auto geometry = [&](int level) { return census_loss(kept.features.at(level), true_features[level], 1); };
  terms["geo"] = 0.01F * (geometry(0) + geometry(1) + geometry(2));

  Tensor total = terms["charbonnier"] + terms["census"] + terms["geo"];
  if (batch.contains("flow")) {
    const auto distillation = [&](int level) {
      const auto factor = static_cast<float>(2 << level);
      return distillation_loss(resize(kept.flows.at(level), {.scale = factor, .gain = factor}), entry("flow"),
                               prediction.flow, batch.contains("has_flow") ? entry("has_flow") : Tensor());
    };
    // The paper adds the means of the two flows, which is twice the mean over both.
    terms["dis"] = 0.02F * (distillation(0) + distillation(1) + distillation(2));
    total = total + terms["dis"];
  }
  return {total, terms};
}

}  // namespace kinet
