// The loss that the bundled weights were trained with. It learns much sooner than the paper's.
#include <kinet/autograd/ops.h>
#include <kinet/core/base/option.h>
#include <kinet/models/config.h>
#include <kinet/models/neuflow/bundled_recipes.h>
#include <kinet/models/neuflow/matching_loss.h>
#include <kinet/models/neuflow/neuflow.h>
#include <kinet/models/neuflow/parts.h>

namespace kinet {
namespace neuflow {
namespace {

struct GuidanceConfig {
  bool on = false;
  /// The upsampler is over a third of the work, so most stages do without it.
  bool upsamples = false;
  /// With batches of a few images, only the first stage takes the norms' statistics from them: they differ too much
  /// from the ones that inference has.
  Phase phase = Phase::inference;
};

class GuidedNeuflow final : public Neuflow {
 public:
  using Neuflow::Neuflow;

  Losses loss(const NamedTensors& batch) const override {
    if (!config_.on) return Neuflow::loss(batch);
    const Tensor& truth = batch.at("flow");
    if (truth.size(1) % neuflow_stride != 0 || truth.size(2) % neuflow_stride != 0) {
      fail<UsageError>(model_option("matching-loss"), " needs a ", option("crop"), " whose sides are multiples of ",
                       neuflow_stride, ".");
    }
    const std::vector<Tensor> maps = features({batch.at("first"), batch.at("last")}, {}, config_.phase);
    const Matched matched = match_globally(maps[2]);
    const Refined refined = refine(maps[1], {matched.tokens, matched.flow.detach()});
    const Tensor flow = config_.upsamples ? upsample(refined.flow, of_first(maps[0]), config_.phase)
                                          : resize(refined.flow, {.scale = 8, .gain = 8});

    const std::vector<Tensor> truths = pyramid(truth, 5);
    const NamedTensors terms{{"l1", flow_loss(flow, truth, batch.at("valid"))},
                             {"coarse", charbonnier_loss(16 * matched.flow, truths[4])},
                             {"local", local_mismatch(refined.scores, radius, truths[3] / 8 - refined.start)},
                             {"global", global_mismatch(matched.tokens, truths[4] / 16)}};
    return {terms.at("l1") + 0.3F * terms.at("coarse") + 8 * (terms.at("local") + terms.at("global")), terms};
  }

 private:
  void read_config(const ModelSettings& settings) override {
    Neuflow::read_config(settings);
    const std::string& stage = setting_word(settings, "matching-loss");
    config_ = {stage != "off", stage == "pixels" || stage == "all",
               stage == "first" || stage == "all" ? Phase::training : Phase::inference};
  }

  GuidanceConfig config_;
};

}  // namespace
}  // namespace neuflow

SettingRule matching_loss_rule() {
  return {.name = "matching-loss",
          .usual = "off",
          .words = {"off", "first", "cells", "pixels", "all"},
          .shown = false,
          .help =
              "For short runs, add losses on the feature matches. With first or cells, the flow is scored at stride 8, "
              "and with pixels or all at full size. Only first and all update the batch norms' statistics",
          .value_name = "WORD",
          .training_only = true,
          .shapes_loss = true};
}

std::unique_ptr<Model> make_guided_neuflow(const Stream& stream, std::optional<uint64_t> seed) {
  return std::make_unique<neuflow::GuidedNeuflow>(stream, seed);
}

}  // namespace kinet
