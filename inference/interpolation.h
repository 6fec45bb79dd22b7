#pragma once

#include <kinet/inference/bend.h>
#include <kinet/inference/interpolator.h>
#include <kinet/inference/running_model.h>
#include <kinet/models/interpolation_model.h>

// How frames are made from tensors, for `Interpolator` and for videos. Frames are [1, H, W, 3], or have alpha as a
// fourth channel.
namespace kinet::interpolating {

constexpr int finest_division = 16;

struct Made {
  Tensor image;
  /// The image is clamped and its positions are too, so it may hide an overflow. That would show in the flow, and in
  /// fp16 this is its sum.
  Tensor witness;
};

/// Two frames, and the same as the network sees them: as RGB at 1/`shrink` of their size.
struct Pair {
  Pair(Tensor from, Tensor to, int factor, bool in_fade, Surroundings in_video = {});

  Tensor first;
  Tensor last;
  int shrink;
  bool fades;  ///< The network takes a change of light for an occlusion, so only its flow is used.
  Tensor small_first;
  Tensor small_last;
  Surroundings around;  ///< If defined, paths bend.
};

/// The network, whole or in its two halves, each replayed.
class Interpolation : public RunningModel {
 public:
  /// The kinds of work that are replayed.
  enum Work : uint8_t { whole, encoding, decoding, surveying, bending, with_motion = 8 };

  Interpolation(const Weights& weights, const InterpolatorOptions& options);

  const InterpolationModel& network() const { return model().as_interpolation_model(); }
  bool chooses_scale() const { return chooses_scale_; }
  bool keeps_still() const { return keeps_still_; }

  /// Throws `OutOfMemory` if frames of this size clearly cannot be made.
  void require_room_for(Size size);

  Made between(const Pair& pair, float time);
  /// The same for pairs of one size, in one pass of the network.
  std::vector<Made> between_each(std::span<const Pair> pairs, float time);
  Replay::Tensors encode(const Pair& pair);
  Made decode(const Pair& pair, Replay::Tensors encoded, float time);

 private:
  using Predict = std::function<InterpolationModel::Prediction(const Replay::Tensors& inputs)>;

  bool composes(const Pair& pair) const {
    return keeps_still_ || pair.shrink > 1 || pair.first.size(3) == 4 || pair.around.defined();
  }
  std::vector<Made> predict(Work work, std::span<const Pair> pairs, Replay::Tensors inputs, float time,
                            const Predict& run);
  Tensor compose(const Pair& pair, const InterpolationModel::Prediction& small, float time);

  double scale_;
  bool chooses_scale_;
  bool keeps_still_;
};

/// The frames around one gap, and what has been made from them.
class Gap {
 public:
  enum Method : uint8_t { alone, sharing, halving };

  /// For so many new frames. It halves unless the weights are known to handle any time.
  static Method method_for(KnownTimes known, size_t count);

  Gap(Interpolation& running, Pair pair) : running_(running), pair_(std::move(pair)) {}

  /// If `take` throws `NonFinite`, it may be called again with the frame in a wider type.
  void make(Method method, float time, const std::function<void(const Made& frame)>& take);

 private:
  const Replay::Tensors& encoded();
  Made by_halving(float time);
  Made halfway(const Made& from, const Made& to, const Surroundings& around);

  Interpolation& running_;
  Pair pair_;
  std::array<Made, finest_division + 1> halves_;
  Replay::Tensors encoded_;
  uint64_t version_ = 0;
};

}  // namespace kinet::interpolating
