#pragma once

#include <kinet/data/synthetic/collage_layer.h>

namespace kinet {

/// A scene that is enough like footage for what is learned on it to carry over: many layers with ragged or thin shapes,
/// that bend as they move before a camera that pans and zooms, with shadows and changing light. Speeds reach a third of
/// the frame. The frames at times 0 and 1 have a sensor's noise, and those between have none.
///
/// With photographs among the swatches, it has more of what cameras see: tiny motions, still and driving cameras, paths
/// that curve, and blur.
class Collage final : public Animation {
 public:
  /// `swatches` must outlive it.
  Collage(Size size, Random random, Swatches& swatches, Purpose purpose);

  Image draw(float time) const override;
  FlowField flow(float from, float to) const override;

 private:
  void compose_drawn(Random random, Swatches& swatches, Purpose purpose);
  void compose_photographed(Random random, Swatches& swatches, Purpose purpose);
  std::vector<Eigen::Array4f> expose(float time) const;

  Size size_;
  std::vector<CollageLayer> layers_;
  float exposure_ = 1;
  float noise_ = 0;    // In levels.
  float shutter_ = 0;  // How long it is open, and how many instants stand for that.
  int instants_ = 1;
  float defocus_ = 0;  // The share of a pixel that goes to each neighbour.
  Random grain_;
};

}  // namespace kinet
