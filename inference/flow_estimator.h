#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/flow.h>
#include <kinet/data/formats/image.h>
#include <kinet/inference/workload.h>
#include <kinet/models/settings.h>

#include <memory>

namespace kinet {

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
  /// Whether a GPU replays repeated work as CUDA graphs.
  bool graphs = true;
  /// If a result in `fp16` is not finite, computes it and all later ones in `tf32`, and does not throw `NonFinite`.
  bool widen_on_overflow = false;
  /// Is told, once each, of a change to `tf32` and of a graph that cannot be captured.
  Notice notice = nullptr;
  /// Is told the share of a call that is done, from 0 to 1. The calling thread calls it, and `should_stop` too.
  std::function<void(double done)> progress = nullptr;
  /// Is asked between layers on the CPU, and between frames on a GPU. If it says yes, the call throws `Cancelled`.
  std::function<bool()> should_stop = nullptr;
  /// The network gets the frames resized by this. Below 1 is faster, and follows larger motions.
  double scale = 1;
  /// Chooses the scale for each pair by its motion, in place of `scale`, as `infer` does. With this or another scale
  /// than 1, a narrow range of levels is spread for the network, alpha takes part, and a call waits for a GPU again.
  bool choose_scale = false;
  /// `choose_scale` takes this, or a half, a quarter and so on of it. `infer`'s fast preset has 0.5.
  double max_scale = 1;
};

/// Estimates optical flow. One thread at a time may use an instance.
class KINET_API FlowEstimator {
 public:
  explicit FlowEstimator(const std::filesystem::path& weights, const FlowEstimatorOptions& options = {});
  explicit FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options = {});
  FlowEstimator(FlowEstimator&& other) noexcept;
  FlowEstimator& operator=(FlowEstimator&& other) noexcept;
  ~FlowEstimator();

  const std::string& model_name() const;
  /// All of the model's settings, as they are in use.
  const ModelSettings& settings() const;
  MemoryPool::Usage memory() const;
  Workload workload() const;

  /// Plans and allocates all that `estimate` and `next` need for frames of this size, and begins a new sequence.
  void prepare(Size size);

  /// How far each pixel of `first` has moved in `last`. The frames may have any one size.
  FlowField estimate(const ImageView& first, const ImageView& last);
  void estimate(const ImageView& first, const ImageView& last, const FlowView& out);

  /// `estimate` for each pair. The pairs may differ in size, and a GPU runs neighbours of one size together.
  std::vector<FlowField> estimate_batch(std::span<const ImagePair> pairs);
  void estimate_batch(std::span<const ImagePair> pairs, std::span<const FlowView> outs);

  /// The flow from the frame before to this one, with each frame encoded once. A sequence's first frame gives nothing.
  std::optional<FlowField> next(const ImageView& frame);
  bool next(const ImageView& frame, const FlowView& out);

  /// `first`, with its pixels carried along their flow to `time` by softmax splatting. Where several land together,
  /// the one that looks most like its match in `last` wins. A place that none reaches is a blend of the two frames.
  Image carry(const ImageView& first, const ImageView& last, float time);

  /// Begins a new sequence. So does a change of size.
  void reset();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace kinet
