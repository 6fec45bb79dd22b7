#pragma once

#include <kinet/models/model.h>

namespace kinet {

/// The times between two frames that a model's weights were trained on.
enum class KnownTimes : uint8_t { any, middle, unknown };

/// A network that makes the frame at a time between two others. Frames are [N, H, W, 3] RGB in [0, 1], of any size. A
/// training batch has "first", "middle", "last" and "time". It may have "flow", the labels for `Prediction::flow`, and
/// then "has_flow", [N], which is 0 for samples without them.
class KINET_API InterpolationModel : public Model {
 public:
  static constexpr TaskKind task = TaskKind::interpolation;

  struct KINET_API Prediction {
    Tensor frame;
    // A network without these two can only run plainly, and without alpha.
    Tensor flow = {};  ///< [N, H, W, 4]: from the new frame to the first, x and y, and then to the last.
    Tensor mask = {};  ///< [N, H, W, 1]: the first frame's weight. With the flow, it also blends an alpha channel.

    /// Throws unless it has the flow and the mask.
    void require_motion() const;
  };

  /// What is computed from a pair before the time is known.
  struct Encoded {
    Size size;  ///< Of the frames.
    double scale = 1;
    std::vector<Tensor> maps;
  };

  const InterpolationModel& as_interpolation_model() const final { return *this; }
  KnownTimes known_times() const { return known_times_; }
  /// Finds those out by interpolating a small pair. They stay unknown if the weights fail even at the middle.
  KnownTimes measure_times() const;
  /// Throws `UsageError` for one that `interpolate` does not take.
  static void require_scale(double scale);

  /// `time` is [N], from 0 at `first` to 1 at `last`. Motion is estimated on frames resized by `scale`: below 1, that
  /// is faster and follows larger motions.
  Prediction interpolate(const Tensor& first, const Tensor& last, const Tensor& time, double scale = 1) const {
    return decode_pair(encode_pair(first, last, scale), time);
  }

  /// The two halves of `interpolate`, so that several times between one pair share the first.
  Encoded encode_pair(const Tensor& first, const Tensor& last, double scale = 1) const;
  Prediction decode_pair(Encoded pair, const Tensor& time) const;

 protected:
  using Model::Model;

  /// The `maps` of `encode_pair`.
  virtual std::vector<Tensor> features(const Tensor& first, const Tensor& last, double scale) const = 0;
  virtual Prediction decode(Encoded pair, const Tensor& time) const = 0;

  void read_config(const ModelSettings& settings) override;

 private:
  KnownTimes known_times_ = KnownTimes::unknown;
};

}  // namespace kinet
