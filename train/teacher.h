#pragma once

#include <kinet/autograd/execution/replay.h>
#include <kinet/inference/weights/weights.h>

namespace kinet {

/// A flow model that labels an interpolator's samples as they are trained on, as LiteFlowNet did for IFRNet's authors.
class Teacher {
 public:
  Teacher(const Weights& weights, const Stream& stream, bool graphs);

  /// Gives "flow" to the samples of a batch that lack it. They go through the model in `passes` pieces.
  void label(NamedTensors& batch, int passes);

 private:
  std::unique_ptr<Model> model_;
  Replay replay_;
};

}  // namespace kinet
