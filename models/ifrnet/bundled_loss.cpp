// The loss that the bundled weights were trained with. It costs less than the paper's, and learns motion sooner.
#include <kinet/autograd/ops.h>
#include <kinet/core/base/option.h>
#include <kinet/models/config.h>
#include <kinet/models/ifrnet/bundled_recipes.h>

namespace kinet {
namespace {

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

// Of each frame. Where an edge could be in two places, this asks for their mean, and the Charbonnier loss for one.
Tensor rms_error(const Tensor& frames, const Tensor& truth) {
  const Tensor gap = frames - truth;
  return mean(sqrt(mean(gap * gap, {1, 2, 3}) + 1e-6F));
}

struct PlainLossConfig {
  bool coarse_only = false;          ///< Only the two coarse decoders run, and learn from the flow alone.
  std::optional<float> flow_weight;  ///< With neither, the loss is the paper's.
  float rms_share = 0;
};

class IfrnetWithPlainLoss final : public Ifrnet {
 public:
  using Ifrnet::Ifrnet;

  Losses loss(const NamedTensors& batch) const override {
    if (!config_.coarse_only && !config_.flow_weight) return Ifrnet::loss(batch);
    check_batch(batch);
    if (config_.coarse_only && !batch.contains("flow")) {
      fail<UsageError>(model_option("plain-loss"),
                       " coarse learns from flow labels alone, and this data has none. Give it a number.");
    }
    Encoded pair = encode_pair(batch.at("first"), batch.at("last"));
    const Estimate eighth = start(pair, batch.at("time"));
    const Estimate quarter = refine(eighth, pair, 2);
    if (!config_.flow_weight) {
      const Tensor error = 0.01F * error_at_all_levels({{}, {}, quarter.flow, eighth.flow}, batch);
      return {error, {{"flow", error}}};
    }
    const Estimate half = refine(quarter, pair, 1);
    const Prediction prediction = compose(half, pair);
    NamedTensors terms{{"charbonnier", charbonnier_loss(prediction.frame, batch.at("middle"))}};
    Tensor total = terms["charbonnier"];
    if (config_.rms_share > 0) {
      terms["rms"] = rms_error(prediction.frame, batch.at("middle"));
      total = (1 - config_.rms_share) * total + config_.rms_share * terms["rms"];
    }
    if (!batch.contains("flow")) return {total, terms};
    terms["flow"] =
        *config_.flow_weight * error_at_all_levels({prediction.flow, half.flow, quarter.flow, eighth.flow}, batch);
    return {total + terms["flow"], terms};
  }

 private:
  void read_config(const ModelSettings& settings) override {
    Ifrnet::read_config(settings);
    config_ = {setting_word(settings, "plain-loss") == "coarse", setting_number_if_any<float>(settings, "plain-loss"),
               setting_number<float>(settings, "rms-share")};
  }

  PlainLossConfig config_;
};

}  // namespace

SettingRule plain_loss_rule() {
  return {.name = "plain-loss",
          .usual = "off",
          .words = {"off", "coarse"},
          .low = 0,
          .high = 1,
          .whole = false,
          .shown = false,
          .help =
              "For short runs, use the Charbonnier loss plus W times the error of the flows. The word coarse trains "
              "only the two coarse decoders, on flow alone",
          .value_name = "W",
          .training_only = true,
          .shapes_loss = true};
}

SettingRule rms_share_rule() {
  return {
      .name = "rms-share",
      .usual = "0",
      .low = 0,
      .high = 1,
      .whole = false,
      .shown = false,
      .help = "In the plain loss, the share of each frame's root-mean-square error in place of the Charbonnier loss",
      .value_name = "F",
      .training_only = true,
      .shapes_loss = true};
}

std::unique_ptr<Model> make_ifrnet_with_plain_loss(const IfrnetConfig& config, const Stream& stream,
                                                   std::optional<uint64_t> seed) {
  return std::make_unique<IfrnetWithPlainLoss>(config, stream, seed);
}

}  // namespace kinet
