#pragma once

#include <kinet/data/synthetic/animation.h>
#include <kinet/data/synthetic/texture.h>

#include <array>
#include <mutex>

namespace kinet {

/// Textures that are too slow to make for each scene, 64 MB in all. Each is made on first use, from any thread.
class Swatches {
 public:
  explicit Swatches(Random random) : random_(random) {}
  const Texture& pick(Random& random);

 private:
  static constexpr int count = 64;

  Random random_;
  std::array<std::once_flag, count> made_;
  std::array<std::optional<Texture>, count> textures_;
};

/// A scene that is enough like footage for what is learned on it to carry over: many layers with ragged or thin shapes,
/// that bend as they move before a camera that pans and zooms, with shadows and changing light. Speeds reach a third of
/// the frame. The frames at times 0 and 1 have a sensor's noise, and those between have none.
class Collage final : public Animation {
 public:
  /// `swatches` must outlive it.
  Collage(Size size, Random random, Swatches& swatches, Purpose purpose);
  ~Collage() override;
  Collage(const Collage&) = delete;
  Collage& operator=(const Collage&) = delete;

  Image draw(float time) const override;
  FlowField flow(float from, float to) const override;

 private:
  struct Drift;
  struct Layer;

  Size size_;
  std::vector<Layer> layers_;
  float exposure_ = 1;
  float noise_ = 0;  // In levels.
  Random grain_;
};

}  // namespace kinet
