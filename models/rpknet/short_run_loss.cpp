// The paper's loss, and one that asks the features to match. With that, the decoder soon has correlations to read.
#include <kinet/autograd/ops.h>
#include <kinet/core/base/option.h>
#include <kinet/models/config.h>
#include <kinet/models/rpknet/rpknet.h>
#include <kinet/models/rpknet/short_runs.h>

namespace kinet {
namespace {

// The cross-entropy of finding each cell's true match in the middle of the window around it. `flow` is in cells.
Tensor feature_mismatch(const Tensor& first, const Tensor& last, const Tensor& flow) {
  const Tensor scores = Correlation(first.channels(0, 128), last.channels(0, 128), 4)(flow);
  return -mean(log_softmax(to_float32(scores)).channels(40, 41));
}

class GuidedRpknet final : public Rpknet {
 public:
  using Rpknet::Rpknet;

  Losses loss(const NamedTensors& batch) const override {
    if (!feature_weight_) return Rpknet::loss(batch);
    const Tensor& truth = batch.at("flow");
    if (truth.size(1) % stride != 0 || truth.size(2) % stride != 0)
      fail<UsageError>(model_option("feature-loss"), " needs a ", option("crop"), " whose sides are multiples of ",
                       stride, ".");
    Encoded first = encoded(size_of(truth), features({batch.at("first"), batch.at("last")}, {}, Phase::training));
    Encoded last = first;
    for (Tensor& map : first.maps) map = map.slice(0, 0, truth.size(0));
    for (Tensor& map : last.maps) map = map.slice(0, truth.size(0), map.size(0));
    Losses losses = loss_of(decode(first, last, Phase::training, {}), batch);
    Tensor in_cells = resize(truth, {.scale = 0.25, .gain = 0.25F});
    Tensor& mismatch = losses.terms["features"];
    for (const int level : {2, 1, 0}) {
      in_cells = resize(in_cells, {.scale = 0.5, .gain = 0.5F});
      const Tensor own = feature_mismatch(first.maps[level], last.maps[level], in_cells);
      mismatch = mismatch.defined() ? mismatch + own : own;
    }
    losses.total = losses.total + *feature_weight_ * mismatch;
    return losses;
  }

 private:
  void read_config(const ModelSettings& settings) override {
    Rpknet::read_config(settings);
    feature_weight_ = setting_number_if_any<float>(settings, "feature-loss");
  }

  std::optional<float> feature_weight_;
};

}  // namespace

SettingRule feature_loss_rule() {
  return {.name = "feature-loss",
          .usual = "off",
          .words = {"off"},
          .low = 0,
          .high = 100,
          .whole = false,
          .shown = false,
          .help = "For short runs, add W times a loss on the feature matches",
          .value_name = "W",
          .training_only = true,
          .shapes_loss = true};
}

std::unique_ptr<Model> make_guided_rpknet(const Stream& stream, std::optional<uint64_t> seed) {
  return std::make_unique<GuidedRpknet>(stream, seed);
}

}  // namespace kinet
