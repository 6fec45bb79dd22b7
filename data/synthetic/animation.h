#pragma once

#include <kinet/core/base/random.h>
#include <kinet/data/formats/flow.h>
#include <kinet/data/sets/source.h>

#include <functional>
#include <memory>

namespace kinet {

/// Layers whose points travel on known paths, so that images and flow are exact at any time.
/// Times 0 and 1 are two frames.
class Animation {
 public:
  virtual ~Animation() = default;

  virtual Image draw(float time) const = 0;
  /// Where each point that is visible at time `from` has gone by time `to`.
  virtual FlowField flow(float from, float to) const = 0;
};

/// Collages for flow are more often dim or bare, and have more things that outrun the camera: an interpolator loses
/// little if it misses those, and a flow much.
enum class Purpose : uint8_t { frames, flow };

/// The built-in data sets have so many scenes in an epoch, and so many fixed ones for testing.
constexpr int64_t scenes_per_epoch = 10000;
constexpr int64_t test_scenes = 32;

/// Whether it is `synthetic-collage`, or collages of a folder of photographs.
bool names_collages(const DataSource& source);

/// A function that makes the scenes of `synthetic`, or collages. A test scene depends on its index alone, and one for
/// training on `random` alone. Throws if the source has an option that built-in scenes do not know.
std::function<std::unique_ptr<Animation>(int64_t index, Random random)> scene_maker(const DataSource& source,
                                                                                    bool for_training, Size size,
                                                                                    Purpose purpose = Purpose::frames);

/// The source of the test scenes of the same kind, whose option for that is `split`.
DataSource test_scenes_of(const DataSource& source, const std::string& split);

}  // namespace kinet
