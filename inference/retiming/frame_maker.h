#pragma once

#include <kinet/inference/interpolation.h>
#include <kinet/inference/retiming/timeline.h>
#include <kinet/inference/survey.h>

namespace kinet {

/// Makes the new frames of a video on one device. Each frame goes there once, and each new one costs one download and
/// one wait. The survey of the next pair rides along with that.
class FrameMaker {
 public:
  struct Task {
    Task(const Span& span, KnownTimes known)
        : before(span.before),
          first(span.first),
          last(span.last),
          after(span.after),
          method(interpolating::Gap::method_for(known, span.new_frames())),
          is_lone(span.new_frames() == 1) {}

    SharedFrame before;  ///< This and `after` bend the paths, if they are set.
    SharedFrame first;
    SharedFrame last;
    SharedFrame after;
    SharedFrame ahead;  ///< Set if the next task goes from `last` to this.
    std::vector<float> places;
    interpolating::Gap::Method method;
    bool is_lone;  ///< The whole span has one new frame.
  };

  /// Frames that differ by more than `scene_cut` have no frames between them.
  FrameMaker(const Weights& weights, const InterpolatorOptions& options, std::optional<float> scene_cut)
      : running_(weights, options), scene_cut_(scene_cut) {}

  interpolating::Interpolation& running() { return running_; }
  int64_t cuts() const { return cuts_; }

  /// Where the task's frames come from, or null at a scene cut. Call it within `running().call`.
  std::unique_ptr<interpolating::Gap> open(const Task& task);

  /// Gives `take` a frame for each place: with this format, or if that is null, a picture.
  void make(const Task& task, const std::shared_ptr<const VideoFormat>& format,
            const std::function<void(SharedFrame)>& take);

 private:
  struct Loaded {
    SharedFrame frame;
    bool alpha;
    Tensor image;  ///< These two are made when they are first needed.
    Tensor miniature;
  };

  Loaded& entry_of(const SharedFrame& frame, bool alpha);
  Tensor image_of(const SharedFrame& frame, bool alpha);
  Tensor miniature_of(const SharedFrame& frame, bool alpha);
  interpolating::Surroundings surroundings_of(const Task& task, bool alpha);
  Tensor start_survey(const SharedFrame& first, const SharedFrame& last);
  std::optional<interpolating::Survey> survey(const Task& task);
  Frame fetch(const interpolating::Made& made, const Task& task, const std::shared_ptr<const VideoFormat>& format,
              bool looks_ahead);
  bool surveys() const { return scene_cut_ || running_.chooses_scale(); }

  interpolating::Interpolation running_;
  std::optional<float> scene_cut_;
  int64_t cuts_ = 0;
  std::vector<Loaded> loaded_;
  std::vector<float> found_ahead_;  // The next task's survey, if it has been made.
};

}  // namespace kinet
