#pragma once

#include <kinet/models/model.h>
#include <kinet/train/optim/flat_parameters.h>

namespace kinet {

/// An exponential moving average of a model's weights and running statistics. It is a model of its own, so scoring it
/// leaves alone all that a training step has prepared, such as 16-bit copies and graphs.
class WeightAverage {
 public:
  /// `copy` is a second model like `trained`. It starts from `stored`, or if that is empty from `trained`.
  WeightAverage(std::unique_ptr<Model> copy, const Model& trained, double decay, const NamedTensors& stored);

  /// Follows the update that made `steps` steps. It does not wait for the device.
  void update(int64_t steps) const;

  const Model& model() const { return *average_; }

 private:
  /// Calls `visit(to, from)` for the average's tensors and the trained ones.
  template <class Visit>
  void for_each_pair(const Visit& visit) const;

  std::unique_ptr<Model> average_;
  const Model& trained_;
  FlatParameters average_flat_;
  FlatParameters trained_flat_;
  double decay_;
};

}  // namespace kinet
