#include <kinet/autograd/ops.h>
#include <kinet/core/base/option.h>
#include <kinet/models/config.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/neuflow/neuflow.h>
#include <kinet/models/neuflow/parts.h>
#include <kinet/models/rpknet/rpknet.h>
#include <kinet/train/recipes/short_run_losses.h>

#include <cmath>

namespace kinet {
namespace {

using neuflow::of_first, neuflow::of_last;

// In pixels of the full size. Each of the flows is half as large as the one before, and may be undefined.
Tensor error_at_all_levels(const std::vector<Tensor>& flows, const NamedTensors& batch) {
  Tensor label = batch.at("flow");
  Tensor total = zeros({}, label.stream());
  const Tensor labelled =
      batch.contains("has_flow") ? batch.at("has_flow").reshape({label.size(0), 1, 1, 1}) : total + 1.0F;
  for (size_t level = 0; level < flows.size(); ++level) {
    if (level > 0) label = resize(label, {.scale = 0.5, .gain = 0.5F});
    if (flows[level].defined())
      total = total + static_cast<float>(1 << level) * charbonnier_loss(flows[level] * labelled, label * labelled);
  }
  return total;
}

// The root-mean-square error of each frame. Where an edge could be in two places, this asks for their mean, and the
// Charbonnier loss for one.
Tensor rms_error(const Tensor& frames, const Tensor& truth) {
  const Tensor gap = frames - truth;
  return mean(sqrt(mean(gap * gap, {1, 2, 3}) + 1e-6F));
}

Losses plain_loss(const Ifrnet& model, const NamedTensors& batch) {
  const std::optional<float> flow_weight = setting_number_if_any<float>(model.settings(), "plain-loss");
  if (!flow_weight && !batch.contains("flow")) {
    fail<UsageError>(model_option("plain-loss"),
                     " coarse learns from flow labels alone, and this data has none. Give it a number.");
  }
  const auto [prediction, levels, means] = model.forward(batch, flow_weight ? 4 : 2);
  if (!flow_weight) {
    const Tensor error = 0.01F * error_at_all_levels({{}, {}, levels[1].flow, levels[2].flow}, batch);
    return {error, {{"flow", error}}};
  }
  NamedTensors terms{{"charbonnier", charbonnier_loss(prediction.frame, batch.at("middle"))}};
  Tensor total = terms["charbonnier"];
  if (const auto rms_share = setting_number<float>(model.settings(), "rms-share"); rms_share > 0) {
    terms["rms"] = rms_error(prediction.frame, batch.at("middle"));
    total = (1 - rms_share) * total + rms_share * terms["rms"];
  }
  if (!batch.contains("flow")) return {total, terms};
  terms["flow"] =
      *flow_weight * error_at_all_levels({prediction.flow, levels[0].flow, levels[1].flow, levels[2].flow}, batch);
  return {total + terms["flow"], terms};
}

void require_whole_cells(const char* setting, const Tensor& flow, int stride) {
  if (flow.size(1) % stride == 0 && flow.size(2) % stride == 0) return;
  fail<UsageError>(model_option(setting), " needs a ", option("crop"), " whose sides are multiples of ", stride, ".");
}

// It adds the cross-entropy of finding each cell's true match in the middle of the window around it. The decoder then
// soon has correlations to read.
Losses feature_loss(const Rpknet& model, const NamedTensors& batch) {
  require_whole_cells("feature-loss", batch.at("flow"), Rpknet::stride);
  const FlowModel::Encoded both = model.encode_both(batch.at("first"), batch.at("last"), Phase::training);
  Losses losses = model.loss_of(model.decode_both(both, Phase::training), batch);
  Tensor in_cells = resize(batch.at("flow"), {.scale = 0.25, .gain = 0.25F});
  Tensor& mismatch = losses.terms["features"];
  for (const int level : {2, 1, 0}) {
    in_cells = resize(in_cells, {.scale = 0.5, .gain = 0.5F});
    const Tensor features = both.maps[level].channels(0, 128);
    const Tensor scores = Correlation(of_first(features), of_last(features), 4)(in_cells);
    const Tensor own = -mean(log_softmax(to_float32(scores)).channels(40, 41));
    mismatch = mismatch.defined() ? mismatch + own : own;
  }
  losses.total = losses.total + setting_number<float>(model.settings(), "feature-loss") * mismatch;
  return losses;
}

Losses matching_loss(const Neuflow& model, const NamedTensors& batch) {
  const Tensor& truth = batch.at("flow");
  require_whole_cells("matching-loss", truth, neuflow_stride);
  const std::string& stage = model.setting("matching-loss");
  // The statistics of a few images differ too much from those that inference has, so later stages freeze them.
  const Phase phase = stage == "first" || stage == "all" ? Phase::training : Phase::inference;
  const std::vector<Tensor> maps = model.encode_both(batch.at("first"), batch.at("last"), phase).maps;
  const Neuflow::Outputs out = model.estimate(maps[1], maps[2], true);
  // The upsampler is over a third of the work, so most stages do without it.
  const Tensor flow = stage == "pixels" || stage == "all" ? model.upsample(out.flow, of_first(maps[0]), phase)
                                                          : resize(out.flow, {.scale = 8, .gain = 8});
  const std::vector<Tensor> truths = neuflow::pyramid(truth, 5);
  const NamedTensors terms{{"l1", flow_loss(flow, truth, batch.at("valid"))},
                           {"coarse", charbonnier_loss(16 * out.matched, truths[4])},
                           {"local", local_mismatch(out.scores, Neuflow::radius, truths[3] / 8 - out.start)},
                           {"global", global_mismatch(out.tokens, truths[4] / 16)}};
  return {terms.at("l1") + 0.3F * terms.at("coarse") + 8 * (terms.at("local") + terms.at("global")), terms};
}

template <class Network>
LossInfo loss_for(const char* name, Losses (*loss)(const Network&, const NamedTensors&)) {
  const auto compute = [loss](const Model& model, const NamedTensors& batch) {
    const auto* network = dynamic_cast<const Network*>(&model);
    return network != nullptr ? loss(*network, batch) : model.loss(batch);  // Another may have a setting of that name.
  };
  return {.name = name, .task = Network::task, .compute = compute, .weighted = true};
}

Tensor root_of(const Tensor& x) { return x * inverse_root(x, 1e-6F); }

// Each cell has a chance for each pixel of `places`, and its (x, y) in `targets`.
Tensor hellinger(const Tensor& chances, const Tensor& places, const Tensor& targets) {
  const int64_t count = places.size(1) * places.size(2);
  const auto nearness = [&](int axis) {
    const Tensor gap =
        targets.channels(axis, axis + 1).detach() - dense(places.channels(axis, axis + 1)).reshape({count});
    return clamp(1.0F - abs(gap), 0, 1);
  };
  return 1.0F - sum(root_of(chances) * root_of(nearness(0) * nearness(1)), {3});
}

}  // namespace

Tensor global_mismatch(const Tensor& both, const Tensor& flow) {
  const int64_t count = both.size(1) * both.size(2);
  const Tensor tokens = dense(to_float32(both)).reshape({both.size(0), count, both.size(3)});
  const Tensor scores = matmul(of_first(tokens), of_last(tokens).permute({0, 2, 1}));
  const Tensor chances = softmax(scores, 1 / std::sqrt(static_cast<float>(both.size(3))));
  const Tensor grid = pixel_grid(both.size(1), both.size(2), both.stream());
  const Tensor weights = 0.5F + clamp(sum(abs(flow), {3}), 0, 4);
  return mean(weights * hellinger(chances.reshape(flow.shape().with_channels(count)), grid, grid + flow));
}

Tensor local_mismatch(const Tensor& scores, int radius, const Tensor& flow) {
  return mean(hellinger(softmax(scores), pixel_grid(2 * radius + 1, 2 * radius + 1, scores.stream()),
                        flow + static_cast<float>(radius)));
}

std::vector<LossInfo> short_run_losses() {
  return {loss_for("plain-loss", plain_loss), loss_for("feature-loss", feature_loss),
          loss_for("matching-loss", matching_loss)};
}

}  // namespace kinet
