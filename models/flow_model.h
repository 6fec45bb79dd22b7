#pragma once

#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/correlation.h>
#include <kinet/layers/norm.h>
#include <kinet/models/model.h>

namespace kinet {

/// A network for optical flow. Frames are [N, H, W, 3] RGB in [0, 1], of any size. A training batch has "first",
/// "last", "flow" and "valid".
class FlowModel : public Model {
 public:
  struct Prediction {
    /// In pixels, from the first frame into the last, each better than the one before. Inference makes only the last.
    std::vector<Tensor> flows;
    /// What the next pair of a sequence can start from. Undefined if the model has no warm start.
    Tensor coarse;
  };

  /// `previous` is the `coarse` of the pair before, or undefined.
  Prediction predict(const Tensor& first, const Tensor& last, Phase phase = Phase::inference,
                     const Tensor& previous = {}) const;

  /// The sum of each flow's masked L1 error, times "gamma" for each that follows it.
  Losses loss(const NamedTensors& batch) const override {
    return loss_of(predict(batch.at("first"), batch.at("last"), Phase::training), batch);
  }
  Losses loss_of(const Prediction& prediction, const NamedTensors& batch) const;

 protected:
  using Model::Model;

  virtual Prediction forward(const Tensor& first, const Tensor& last, Phase phase, const Tensor& previous) const = 0;

  /// Repeats the edges up to a multiple of `stride`, as the setting "padding" says.
  Padding padding_for(const Tensor& frame, int stride) const;
  CorrelationMode correlation_mode() const {
    return setting("corr-mode") == "allpairs" ? CorrelationMode::all_pairs : CorrelationMode::local;
  }
};

/// RGB to BGR.
Tensor reverse_colours(const Tensor& image);

}  // namespace kinet
