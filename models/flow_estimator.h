#pragma once

#include <kinet/data/flow.h>
#include <kinet/data/image.h>
#include <kinet/models/settings.h>

#include <memory>

namespace kinet {

class Model;
struct Weights;

struct FlowEstimatorOptions {
  Device device;
  int threads = 0;  ///< For the CPU. 0 takes every CPU that the process may use.
  Precision precision = Precision::fp32;
  /// If set, weights of any other model are refused. Otherwise the model is recognised from the weights.
  std::string model;
  /// These come before those that the weights file stores.
  ModelSettings settings;
  /// Each pair starts from the flow of the one before, until `reset`. Only RPKNet can.
  bool warm_start = false;
};

/// Estimates optical flow. One thread at a time may use an instance.
class FlowEstimator {
 public:
  explicit FlowEstimator(const std::filesystem::path& weights, const FlowEstimatorOptions& options = {});
  explicit FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options = {});

  const std::string& model_name() const { return name_; }
  /// All of the model's settings, as they are in use.
  const ModelSettings& settings() const { return settings_; }

  /// How far each pixel of `first` has moved in `last`. The frames may have any one size.
  FlowField estimate(const Image& first, const Image& last);

  /// `first`, with its pixels carried along their flow to `time` by softmax splatting. Where several land together,
  /// the one that looks most like its match in `last` wins. A place that none reaches is a blend of the two frames.
  Image carry(const Image& first, const Image& last, float time);

  /// Begins a new sequence. So does a change of size.
  void reset() { previous_ = {}; }

 private:
  Tensor flow_between(const Tensor& first, const Tensor& last);

  std::string name_;
  ModelSettings settings_;
  bool warm_start_;
  std::shared_ptr<const Model> model_;
  Tensor previous_;
  Shape previous_frames_;
};

}  // namespace kinet
