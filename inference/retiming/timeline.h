#pragma once

#include <kinet/inference/retiming/frame.h>

#include <algorithm>
#include <deque>

namespace kinet {

/// Which frames the output has.
struct Retiming {
  Ratio factor{1, 1};         ///< So many frames for each of the input's, however long it lasts.
  std::optional<Ratio> rate;  ///< Or an even rate.
  Ratio slow{1, 1};           ///< The output takes so many times as long.
  /// A drawing that is held for up to four frames moves through all of them.
  bool drop_duplicates = false;
  bool curves = false;  ///< The frames around a pair bend its paths.

  Ratio output_rate(Ratio input) const { return rate.value_or(input.times(factor)); }
};

/// The output's frames from one of the input's up to the next.
struct Span {
  struct Slot {
    Moment moment;
    float place;  ///< From 0 at `first` to under 1.
  };

  SharedFrame first;
  SharedFrame last;  ///< Null if nothing moves. All places are then 0.
  std::vector<Slot> slots;
  SharedFrame before = nullptr;  ///< The frames on either side, if `Timeline::link` has set them.
  SharedFrame after = nullptr;

  size_t new_frames() const {
    return std::count_if(slots.begin(), slots.end(), [](const Slot& slot) { return slot.place > 0; });
  }
};

class Timeline {
 public:
  /// `read` gives the input's frames, and then null.
  Timeline(const Retiming& retiming, Ratio input_rate, std::function<SharedFrame()> read);

  /// Nothing at the end.
  std::optional<Span> next();
  /// Shows two spans in a row each other's far frames, if paths are to curve, both move, and they take equally long.
  void link(Span& earlier, Span& later) const;
  /// The most frames that `next` may read.
  size_t wanted() const { return (retiming_.drop_duplicates ? longest_drawing + 2 : 2) - window_.size(); }

 private:
  static constexpr size_t longest_drawing = 4;
  /// Whether the window has so many frames, after reading those that it lacks.
  bool has_frames(size_t count);
  size_t frames_in_span();
  double start_of_motion(double from, double to) const;
  void add_times(double from, double to, bool moves, std::vector<Moment>& moments);

  Retiming retiming_;
  double period_;  // The input's usual one.
  std::function<SharedFrame()> read_;
  std::deque<SharedFrame> window_;
  bool ended_ = false;
  bool holding_ = false;  // The window's first frame has stood for too long to be a drawing of an animation.
  std::optional<double> origin_;
  int64_t place_ = 0;  // With a rate, the frames so far. With a factor, how far the next lies into its gap.
};

}  // namespace kinet
