#pragma once

#include <kinet/data/sets/objects/targets.h>

namespace kinet {

struct ObjectAugmentation {
  Size size;
  TargetOptions targets;
  bool augment = true;     ///< Without it, frames are cropped as for inference and keep their colours.
  int frame_distance = 3;  ///< The previous frame is any whose number differs by less, later ones and itself included.
  bool same_crop = true;   ///< Another frame gets the current one's crop.
  /// Otherwise its crop moves and grows by about these shares, which makes pairs of still images.
  double shift = 0;
  double scale = 0;
};

/// A sample for each frame of the set, augmented as CenterTrack's are.
std::shared_ptr<const Dataset> training_samples(ObjectSet set, const ObjectAugmentation& options);

/// The annotations as they lie in the mirror image of a frame.
std::vector<Annotation> mirror(std::vector<Annotation> annotations, Size frame);

}  // namespace kinet
