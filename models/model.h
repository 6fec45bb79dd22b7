#pragma once

#include <kinet/core/base/api.h>
#include <kinet/layers/parameters.h>
#include <kinet/models/settings.h>

namespace kinet {

/// A training loss and the named terms that are logged beside it. Each is a mean over the batch's samples.
struct Losses {
  Tensor total;
  NamedTensors terms;
};

enum class TaskKind : uint8_t { interpolation, flow, tracking };

class FlowModel;
class InterpolationModel;
class TrackingModel;

/// A network as the trainer sees it. A batch holds tensors whose first axis counts samples.
class KINET_API Model {
 public:
  virtual ~Model() = default;

  const Parameters& parameters() const { return parameters_; }

  /// Takes every setting that the model has, as `ModelInfo::resolve` gives them.
  void configure(ModelSettings settings);

  const ModelSettings& settings() const { return settings_; }
  const std::string& setting(const std::string& name) const;
  double number(const std::string& name) const;

  /// The model as the task classes use it. Each throws if the model has another task.
  virtual const InterpolationModel& as_interpolation_model() const;
  virtual const FlowModel& as_flow_model() const;
  virtual const TrackingModel& as_tracking_model() const;

  /// Beside the samples, the batch has "step": one number, which counts the steps before this one.
  virtual Losses loss(const NamedTensors& batch) const = 0;

  /// For a loss that divides by counts in place of the number of samples, such as that of the objects: this batch's.
  /// The trainer adds them up over all devices and passes, and gives each piece the totals as "counts". The loss of a
  /// piece is then its part of the whole batch's.
  virtual Tensor counts(const NamedTensors& /*batch*/) const { return {}; }

 protected:
  /// Without a seed, the parameters stay unset until they are loaded.
  Model(const Stream& stream, std::optional<uint64_t> seed) : parameters_(stream, seed) {}

  Scope root() { return Scope(parameters_); }

  /// A result of the network, in float32. Throws unless it has this shape, which the code around the network trusts.
  static Tensor checked(const char* what, const Tensor& result, const Shape& shape);

  /// Lets `configure` fill the model's typed config, so that its forward pass never reads text.
  virtual void read_config(const ModelSettings& /*settings*/) {}

 private:
  Parameters parameters_;
  ModelSettings settings_;
};

/// Of an [N, H, W, C] image, times `factor`.
inline Size size_of(const Tensor& image, int factor = 1) {
  return {factor * static_cast<int>(image.size(2)), factor * static_cast<int>(image.size(1))};
}

}  // namespace kinet
