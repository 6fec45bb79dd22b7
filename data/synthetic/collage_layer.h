#pragma once

#include <kinet/data/synthetic/animation.h>
#include <kinet/data/synthetic/drift.h>
#include <kinet/data/synthetic/outline.h>
#include <kinet/data/synthetic/swatches.h>

namespace kinet {

struct CollageLayer {
  const Texture* texture;
  const Photograph* photograph = nullptr;  ///< If set, it gives the colours, and the texture only the ragged edge.
  bool swaps_colours = false;
  Eigen::Affine2f to_texture = Eigen::Affine2f::Identity();
  Eigen::Array4f colour;
  Eigen::Array4f contrast;
  float brightening;  ///< Per unit of time.

  Eigen::Vector2f centre;
  Drift drift;
  std::optional<Outline> outline;                      ///< The background has none.
  std::optional<Eigen::Hyperplane<float, 2>> horizon;  ///< Without an outline, the layer may end at this line.
  float fringe = 0;                                    ///< How far the edge strays from the outline.
  float fringe_scale = 1;
  float softness = 1;  ///< The width of the edge.
  float shade = 0;     ///< If not 0, the layer is a shadow that takes this share of the light.

  CollageLayer(Random& random, Swatches& swatches, const Eigen::Array4f& palette, Purpose purpose);
  void show(Random& random, const Photograph& picture);
  void cut_out(Random& random, float radius);
  void dim(float factor) {
    colour *= factor;
    contrast *= factor;
  }
  /// A bar or a plate that is fixed to this layer within `reach` of its centre, in the same material.
  CollageLayer part(Random& random, float reach) const;

  void paint(Size size, float time, std::vector<Eigen::Array4f>& canvas) const;
  void write_flow(float from, float to, FlowField& field) const;

 private:
  float cover_at(const Eigen::Vector2f& point) const;
  template <class Visit>
  void for_pixels(Size size, float time, const Visit& visit) const;
};

}  // namespace kinet
