#pragma once

#include <kinet/data/sets/objects/targets.h>
#include <kinet/data/sets/sample_writer.h>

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

/// They leave black outside the frame, and once rounded to 8 bits give the same as OpenCV's `warpAffine`. The frame is
/// mirrored first, if asked.
CropTaps taps_of(const Crop& crop, Size frame, bool mirrored = false);

/// Makes the changes end in the network's input: BGR, normalised by `colour_means` and `colour_deviations`.
void normalise_after(kernels::ColourChanges& changes);

/// The annotations as they lie in the mirror image of a frame.
std::vector<Annotation> mirror(std::vector<Annotation> annotations, Size frame);

}  // namespace kinet
