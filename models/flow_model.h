#pragma once

#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/image/correlation.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/layers/norm.h>
#include <kinet/models/model_info.h>

namespace kinet {

struct FlowConfig {
  bool pads_at_bottom = false;  ///< Otherwise the added rows are split between the top and the bottom.
  float gamma = 1;              ///< In the loss, the weight of each prediction against the next.
};

/// A network for optical flow. Frames are [N, H, W, 3] RGB in [0, 1], of any size. A training batch has "first",
/// "last", "flow" and "valid".
class KINET_API FlowModel : public Model {
 public:
  static constexpr TaskKind task = TaskKind::flow;

  struct Prediction {
    /// In pixels, from the first frame into the last, each better than the one before. Inference makes only the last.
    std::vector<Tensor> flows;
    /// What the next pair of a sequence can start from. Undefined if the model has no warm start.
    Tensor coarse;
  };

  const FlowModel& as_flow_model() const final { return *this; }
  virtual bool has_warm_start() const { return false; }

  /// `previous` is the `coarse` of the pair before, or undefined.
  Prediction predict(const Tensor& first, const Tensor& last, Phase phase = Phase::inference,
                     const Tensor& previous = {}) const;

  /// What is computed from one frame alone.
  struct Encoded {
    Size size;
    Padding padding;
    std::vector<Tensor> maps;
  };

  /// The two halves of inference, so that a video's frames are encoded once each.
  Encoded encode(const Tensor& frame) const;
  /// What `encode` gives with these maps. Frames are padded by repeating their edges, as `FlowConfig` says.
  Encoded encoded(Size size, std::vector<Tensor> maps) const;
  Prediction match(const Encoded& first, const Encoded& last, const Tensor& previous = {}) const;

  /// Both frames of a training batch, encoded as one batch: the first frames ahead of the last.
  Encoded encode_both(const Tensor& first, const Tensor& last, Phase phase) const {
    return encode({first, last}, phase);
  }
  Prediction decode_both(const Encoded& both, Phase phase, const Tensor& previous = {}) const;

  /// The sum of each flow's masked L1 error, times gamma for each that follows it.
  Losses loss(const NamedTensors& batch) const override {
    return loss_of(predict(batch.at("first"), batch.at("last"), Phase::training), batch);
  }
  Losses loss_of(const Prediction& prediction, const NamedTensors& batch) const;

 protected:
  FlowModel(const Stream& stream, std::optional<uint64_t> seed, int stride) : Model(stream, seed), stride_(stride) {}

  /// Each map's first axis counts the frames.
  virtual std::vector<Tensor> features(const Frames& frames, const Padding& padding, Phase phase) const = 0;
  virtual Prediction decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& previous) const = 0;
  /// Whether training takes its batch statistics over both frames together.
  virtual bool shares_statistics() const { return false; }

  void read_config(const ModelSettings& settings) override;

 private:
  Encoded encode(const Frames& frames, Phase phase) const;
  Prediction checked_decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& previous) const;

  int stride_;
  FlowConfig flow_config_;
};

/// The setting "corr-mode", for a model that looks up correlations, and what it says.
KINET_API SettingRule correlation_rule();
KINET_API CorrelationMode correlation_mode(const ModelSettings& settings);

/// A map of the first frames and one of the last as one batch. If they were made as one, nothing is copied.
KINET_API Tensor both_frames(const Tensor& first, const Tensor& last);

}  // namespace kinet
