#pragma once

#include <kinet/inference/interpolation/cubic_motion.h>
#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/inference/interpolation/stillness.h>
#include <kinet/inference/running_model.h>

// How new frames are made from tensors, for `Interpolator` and for videos. Frames are [1, H, W, 3], or have alpha as a
// fourth channel.
namespace kinet {

/// Two frames, with all that is known of them before a time is chosen.
struct PreparedPair {
  Tensor first;
  Tensor last;
  PairAnalysis analysis = {};
  NeighbourFrames neighbours = {};  ///< If they are defined, motion is cubic.
  Stillness stillness = {};         ///< If it is defined, what stands still is held so.
  Tensor shown_first = analysis.network_input(first);
  Tensor shown_last = analysis.network_input(last);
};

/// An interpolation network on its stream, with the steps that come before and after it. Each is replayed.
class InterpolationEngine : public RunningModel {
 public:
  InterpolationEngine(const Weights& weights, const InterpolatorOptions& options);

  const InterpolationModel& network() const { return model().as_interpolation_model(); }
  /// Whether a pair must be analysed before the network sees it.
  bool analyses() const { return chooses_scale_ || keeps_still_; }
  bool keeps_still() const { return keeps_still_; }

  /// Throws `OutOfMemory` if frames of this size clearly cannot be made.
  void require_room_for(Size size);

  /// `PairAnalysis::measure` for downscaled frames whose full size is `size`. It does not wait.
  Tensor measure(const Tensor& first, const Tensor& last, Size size);
  /// Downloads the statistics of `measure`, and waits for them.
  PairAnalysis analyse(const Tensor& statistics, Size size);
  /// The same for statistics that are on the host.
  PairAnalysis analyse(const float* statistics, Size size) const;

  /// The frame at `time` for each of some pairs of one size, in one pass of the network.
  std::vector<FrameResult> interpolate(std::span<const PreparedPair> pairs, float time);
  /// The two halves of `interpolate`, so that several times between one pair share the first.
  Replay::Tensors encode(const PreparedPair& pair);
  FrameResult decode(const PreparedPair& pair, Replay::Tensors encoded, float time);

 private:
  enum ReplayKind : uint8_t { whole, encoder, decoder, analysis, cubic_motion, with_flow = 8 };
  using Predict = std::function<InterpolationModel::Prediction(const Replay::Tensors& inputs)>;

  bool composes(const PreparedPair& pair) const {
    return keeps_still_ || pair.analysis.shrink > 1 || pair.analysis.levels.gain > 1 || pair.first.size(3) == 4 ||
           pair.neighbours.defined();
  }
  std::vector<FrameResult> predict(ReplayKind kind, std::span<const PreparedPair> pairs, Replay::Tensors inputs,
                                   float time, const Predict& run);
  Tensor compose(const PreparedPair& pair, const InterpolationModel::Prediction& small, float time);
  int shrink_at_least(Size size) const;

  double scale_;
  double max_scale_;
  bool chooses_scale_;
  bool keeps_still_;
};

/// Makes the frames between one pair, and keeps what they share.
class PairInterpolator {
 public:
  enum Method : uint8_t {
    direct,          ///< The whole network runs for each time.
    shared_encoder,  ///< The encoder runs once, and the decoder for each time.
    bisection,       ///< The network makes only middles, down to 1/`finest_division` of the interval.
  };
  static constexpr int finest_division = 16;

  /// For so many new frames. It bisects unless the weights are known to handle any time.
  static Method method_for(KnownTimes known, size_t count) {
    return known != KnownTimes::any ? bisection : count > 1 ? shared_encoder : direct;
  }

  PairInterpolator(InterpolationEngine& engine, PreparedPair pair, Method method)
      : engine_(engine), pair_(std::move(pair)), method_(method) {}

  /// Gives `take` the frame at `time`. If `take` throws `NonFinite`, it may be called again with the frame in tf32.
  void make(float time, const std::function<void(const FrameResult& frame)>& take);

 private:
  void move_to_stream();
  FrameResult frame_at(float time);
  FrameResult bisect(float time);
  FrameResult middle_of(const FrameResult& from, const FrameResult& to, const NeighbourFrames& neighbours);

  InterpolationEngine& engine_;
  PreparedPair pair_;
  Method method_;
  std::array<FrameResult, finest_division + 1> divisions_;
  Replay::Tensors encoded_;
  uint64_t encoded_version_ = 0;
};

}  // namespace kinet
