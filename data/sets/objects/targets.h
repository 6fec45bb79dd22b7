#pragma once

#include <kinet/data/sets/dataset.h>
#include <kinet/data/sets/objects/crop.h>
#include <kinet/data/sets/objects/object_set.h>

// What CenterTrack learns from a pair of frames.
namespace kinet {

struct TargetOptions {
  int classes;
  int slots;  ///< At least the annotations of any frame.
  /// The previous heatmap imitates a tracker's mistakes. Blobs move by this share of their box, times a normal draw.
  double jitter = 0;
  double lost = 0;         ///< The chance that one is left out.
  double false_alarm = 0;  ///< The chance that one gets a second beside it.
};

/// "frame", "previous" and "previous_heatmap" are the inputs, and "hm" is the heatmap in cells. The rest have a pixel
/// for each slot: its "cell", its class as a 1 in "found", each head's target, and "tracked" if "tracking" is known.
SampleShapes target_shapes(Size size, const TargetOptions& options);

struct CroppedFrame {
  std::vector<Annotation> annotations;
  Crop crop;
};

/// Writes all but the two frames.
void draw_targets(const CroppedFrame& current, const CroppedFrame& previous, const TargetOptions& options,
                  Random random, const SampleBuffers& out);

}  // namespace kinet
