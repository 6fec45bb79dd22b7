#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/image.h>
#include <kinet/inference/workload.h>
#include <kinet/models/settings.h>

#include <functional>
#include <memory>

namespace kinet {

struct Weights;

struct InterpolatorOptions {
  Device device;
  int threads = 0;  ///< For the CPU. 0 takes every CPU that the process may use.
  Precision precision = Precision::fp32;
  /// Motion is estimated on frames resized by this. Below 1 is faster, and follows larger motions.
  double scale = 1;
  /// If set, weights of any other model are refused. Otherwise the model is recognised from the weights.
  std::string model;
  /// These come before those that the weights file stores. "times" says which the weights know: "any" or "middle".
  ModelSettings settings;
  /// Whether a GPU replays repeated work as CUDA graphs.
  bool graphs = true;
  /// If a result in `fp16` is not finite, computes it and all later ones in `tf32`, and does not throw `NonFinite`.
  bool widen_on_overflow = false;
  /// Is told, once each, of a change to `tf32` and of a graph that cannot be captured.
  Notice notice = nullptr;
  /// Chooses the scale for each pair by its motion, in place of `scale`.
  bool choose_scale = false;
  /// What stands still is held so, and the times 0 and 1 give the frames themselves. With this or `choose_scale`, which
  /// `infer` sets, a narrow range of levels is spread for the network, and a call waits for a GPU once more. Without
  /// them, the results are those of the model's authors.
  bool keep_still = false;
  /// Is told the share of a call that is done, from 0 to 1. The calling thread calls it, and `should_stop` too.
  std::function<void(double done)> progress = nullptr;
  /// Is asked between layers on the CPU, and between frames on a GPU. If it says yes, the call throws `Cancelled`.
  std::function<bool()> should_stop = nullptr;
  /// `choose_scale` takes 1, 1/2, 1/4 and so on, but none above this. `infer`'s fast preset has 0.5.
  double max_scale = 1;
};

/// Makes the frames between two others, which may have any one size. One thread at a time may use an instance.
class KINET_API Interpolator {
 public:
  explicit Interpolator(const std::filesystem::path& weights, const InterpolatorOptions& options = {});
  explicit Interpolator(const Weights& weights, const InterpolatorOptions& options = {});
  Interpolator(Interpolator&& other) noexcept;
  Interpolator& operator=(Interpolator&& other) noexcept;
  ~Interpolator();

  const std::string& model_name() const;
  /// All of the model's settings, as they are in use.
  const ModelSettings& settings() const;
  MemoryPool::Usage memory() const;
  Workload workload() const;

  /// Plans and allocates all that `interpolate` needs for frames of this size.
  void prepare(Size size) const;

  /// The frame at `time`, from 0 at `first` to 1 at `last`. It has colour, alpha and 16 bits if either of them does.
  /// Weights that know only the middle reach the nearest sixteenth by halving.
  Image interpolate(const ImageView& first, const ImageView& last, float time = 0.5F) const;
  void interpolate(const ImageView& first, const ImageView& last, float time, const MutableImageView& out) const;

  /// Gives `take` the frame at each of the rising `times`, with the work that they share done once. This halves unless
  /// the weights are known to handle any time.
  void interpolate_all(const ImageView& first, const ImageView& last, const std::vector<float>& times,
                       const std::function<void(Image frame)>& take) const;

  /// The frame at `time` for each pair. The pairs may differ in size, and a GPU runs neighbours of one size together.
  std::vector<Image> interpolate_batch(std::span<const ImagePair> pairs, float time = 0.5F) const;
  void interpolate_batch(std::span<const ImagePair> pairs, float time, std::span<const MutableImageView> outs) const;

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace kinet
