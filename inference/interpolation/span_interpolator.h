#pragma once

#include <kinet/inference/interpolation/pair_interpolator.h>
#include <kinet/inference/interpolation/timeline.h>

namespace kinet {

/// Makes the new frames of a video's spans on one device. Each input frame is uploaded once, and each new one costs one
/// download and one wait, since the analysis of the next pair comes back in the same download.
class SpanInterpolator {
 public:
  /// With a `scene_threshold`, scene cuts are looked for, and no frames are made across them.
  SpanInterpolator(const Weights& weights, const InterpolatorOptions& options, std::optional<float> scene_threshold)
      : engine_(weights, options), scene_threshold_(scene_threshold) {}

  InterpolationEngine& engine() { return engine_; }
  /// The time of the first frame after each scene cut so far.
  const std::vector<double>& cuts() const { return cuts_; }

  /// Makes the frame at `place`, and gives it to `PixelIo::write` with `out`. At a scene cut it returns nothing, and
  /// the span's first frame is to be repeated. Call it within `engine().call`.
  std::optional<Readback> write(const Span& span, float place, const PixelLayout& out);
  /// Lets go of all frames.
  void reset();

 private:
  /// An input frame on the device. The tensors are made when they are first needed.
  struct Loaded {
    SharedFrame frame;
    bool alpha;
    Tensor image;
    Tensor downscaled;
    Tensor compared;  ///< `Stillness::input`.
  };

  Loaded& loaded(const SharedFrame& frame, bool alpha);
  Tensor image_of(const SharedFrame& frame, bool alpha);
  Tensor downscaled(const SharedFrame& frame, bool alpha);
  Tensor compared(const SharedFrame& frame, bool alpha);
  PreparedPair prepare(const Span& span, const PairAnalysis& analysis);
  bool analyses() const { return scene_threshold_ || engine_.analyses(); }
  Tensor measure(const SharedFrame& first, const SharedFrame& last);
  PairAnalysis analyse(const Span& span);
  bool is_at_cut(const Span& span, const SceneChange& change);
  void open(const Span& span);

  InterpolationEngine engine_;
  std::optional<float> scene_threshold_;
  std::vector<double> cuts_;
  std::vector<Loaded> loaded_;
  SharedFrame open_frame_;                // The first frame of the span that `pair_` is for.
  std::optional<PairInterpolator> pair_;  // Empty at a scene cut.
  SharedFrame measured_frame_;            // The first frame of the span that `statistics_` are for.
  std::vector<float> statistics_;
};

}  // namespace kinet
