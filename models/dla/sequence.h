#pragma once

#include <kinet/autograd/replay.h>
#include <kinet/models/dla/association.h>
#include <kinet/models/dla/dla.h>

namespace kinet::dla {

/// The crop that the setting "input-size" gives a frame.
Crop crop_for(const Model& model, Size frame);

/// Follows the objects of one video, with the model's settings.
class Sequence {
 public:
  /// `replay`, if given, must outlive it.
  explicit Sequence(const Model& model, Replay* replay = nullptr);

  /// `supplied` are another detector's boxes for the frame, as in MOT's public protocol.
  std::vector<Track> next(const Image& frame, const std::vector<Track>* supplied = nullptr);

 private:
  NamedTensors predict(const Replay::Tensors& inputs) const;
  Tensor upload(const std::vector<float>& values, Size size) const;
  std::vector<float> previous_heatmap(const Association& association, const Crop& crop) const;

  const Dla& model_;
  Replay* replay_;
  Association association_;
  Size size_;
  Tensor previous_;
};

}  // namespace kinet::dla
