#pragma once

#include <kinet/data/sets/sample_writer.h>
#include <kinet/data/sets/triplets/triplet_set.h>

namespace kinet {

/// IFRNet's changes to a sample, in the order in which they apply. The default takes the top left corner as it is.
struct Augmentation {
  double scale = 1;
  int left = 0;  ///< Of the crop, in the enlarged frames.
  int top = 0;
  bool reverse_channels = false;
  bool flip_rows = false;
  bool flip_columns = false;
  bool transpose = false;
  bool reverse_time = false;

  /// With the recipe's probabilities. Frames that are smaller than the crop are enlarged to cover it.
  static Augmentation draw(Random random, Size frames, Size crop, bool augmented = true);

  /// Writes `first`, `middle`, `last` and `time`, and with `labels`, `flow` and `has_flow`.
  void apply(const Triplet& triplet, Size crop, bool labels, SampleWriter& out) const;
};

/// The set's samples, cropped and augmented for training. Synthetic scenes are varied enough as they are.
std::shared_ptr<const Dataset> training_samples(TripletSet set, Size crop, bool augmented = true);

}  // namespace kinet
