#pragma once

#include <kinet/models/flow_model.h>

#include <memory>

// NeuFlow (Zhang, Jiang and Singh, 2024) and NeuFlow v2 (with Gupta), as PTLFlow defines them. Both match globally at
// stride 16, refine at stride 8, and enlarge by a learned convex mix.
namespace kinet {

constexpr int neuflow_stride = 16;

class Neuflow : public FlowModel {
 public:
  /// Of the local correlation at stride 8.
  static constexpr int radius = 3;

  Neuflow(const Stream& stream, std::optional<uint64_t> seed);
  ~Neuflow() override;

  /// What training needs of the decoder. Flows are in cells.
  struct Outputs {
    Tensor tokens;   ///< At stride 16, the first frames ahead of the last.
    Tensor matched;  ///< The flow of the global matching.
    Tensor start;    ///< That flow at stride 8.
    Tensor scores;   ///< The local correlation around it.
    Tensor flow;     ///< At stride 8.
  };
  /// From the features of both frames. With `detaches`, no gradient passes from the refinement to the matched flow.
  Outputs estimate(const Tensor& at8, const Tensor& at16, bool detaches = false) const;
  Tensor upsample(const Tensor& flow, const Tensor& first_image, Phase phase) const;

 private:
  struct Layers;

  /// The normalised image, and its features at strides 8 and 16.
  std::vector<Tensor> features(const Frames& frames, const Padding& padding, Phase phase) const override;
  Prediction decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& previous) const override;

  std::unique_ptr<const Layers> layers_;
};

struct Neuflow2Config {
  bool resizes = true;  ///< As PTLFlow does, with BGR colours. The authors pad, and use RGB.
  /// At strides 8 and 16. The usual counts differ between training and inference.
  std::optional<int> iterations;
  std::optional<int> coarse_iterations;
  CorrelationMode correlation = CorrelationMode::local;
};

std::unique_ptr<FlowModel> make_neuflow2(const Stream& stream, std::optional<uint64_t> seed);

}  // namespace kinet
