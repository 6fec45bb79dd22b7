#pragma once

#include <kinet/autograd/execution/replay.h>
#include <kinet/core/transfers.h>
#include <kinet/inference/tracking/association.h>
#include <kinet/models/tracking_model.h>

namespace kinet::tracking {

/// The part of a frame that the network gets, at its input size.
Crop crop_for(const TrackingConfig& config, Size frame);

/// Where a frame is computed. It may change in the middle of a video, to the same weights on another stream.
struct Runner {
  const TrackingModel& model;
  Transfers& transfers;  ///< For the model's stream.
  Replay* replay = nullptr;
};

/// Follows the objects of one video.
class Sequence {
 public:
  explicit Sequence(const TrackingConfig& config);

  /// `frame` is [1, H, W, 3] RGB on the runner's stream, and is resampled in levels of so many `bits`. `supplied` are
  /// another detector's boxes for it, as in MOT's public protocol.
  std::vector<Track> next(const Runner& runner, const Tensor& frame, int bits,
                          const std::vector<Track>* supplied = nullptr);

 private:
  Tensor fit(const Runner& runner, const Tensor& frame, int bits, const Crop& crop);

  TrackingConfig config_;
  Association association_;
  Size size_;
  Tensor previous_;
  Tensor positions_;  // Of the crop's samples.
};

}  // namespace kinet::tracking
