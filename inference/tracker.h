#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/tracks.h>
#include <kinet/inference/workload.h>
#include <kinet/models/settings.h>

#include <memory>

namespace kinet {

struct Weights;

struct TrackerOptions {
  Device device;
  int threads = 0;  ///< For the CPU. 0 takes every CPU that the process may use.
  Precision precision = Precision::fp32;
  /// If set, weights of any other model are refused. Otherwise the model is recognised from the weights.
  std::string model;
  /// These come before those that the weights file stores: {{"input-size", "960x544"}, {"threshold", "0.4"}}.
  ModelSettings settings;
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
};

/// Finds objects and follows them through a video. One thread at a time may use an instance.
class KINET_API Tracker {
 public:
  explicit Tracker(const std::filesystem::path& weights, const TrackerOptions& options = {});
  explicit Tracker(const Weights& weights, const TrackerOptions& options = {});
  Tracker(Tracker&& other) noexcept;
  Tracker& operator=(Tracker&& other) noexcept;
  ~Tracker();

  const std::string& model_name() const;
  /// All of the model's settings, as they are in use.
  const ModelSettings& settings() const;
  /// Of category 1, 2 and so on. Empty if the weights do not tell.
  std::vector<std::string> class_names() const;
  MemoryPool::Usage memory() const;
  Workload workload() const;

  /// The part of a frame of this size that the network sees. The rest is cut off.
  Box field_of_view(Size size) const;

  /// Plans and allocates all that `next` needs for frames of this size, and begins a new video.
  void prepare(Size size);

  /// The objects of the video's next frame, in its pixels. All frames of a video have one size.
  std::vector<Track> next(const ImageView& frame);
  /// As in MOT's public protocol: only an object near one of another detector's boxes may start a track.
  std::vector<Track> next(const ImageView& frame, const std::vector<Track>& detections);

  /// Begins a new video, whose ids start from 1.
  void reset();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace kinet
