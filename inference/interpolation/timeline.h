#pragma once

#include <kinet/inference/pixels/frame.h>

#include <algorithm>
#include <array>
#include <deque>

namespace kinet {

/// Which frames the output has.
struct Retiming {
  Ratio input_rate;           ///< The usual one.
  Ratio factor{1, 1};         ///< So many frames for each of the input's, however long it lasts.
  std::optional<Ratio> rate;  ///< Or an even rate.
  Ratio slow{1, 1};           ///< The output takes so many times as long.
  /// A drawing that is held for up to four frames moves through all of them.
  bool drop_duplicates = false;
  bool cubic_motion = false;  ///< A span is given the frames around it, which delays it by one.
  bool looks_ahead = false;   ///< A span is given `following` even without cubic motion, with the same delay.
  /// The user's scene cuts, in rising order. The first frame from each of these times on begins a shot.
  std::vector<double> cuts = {};

  static constexpr double largest_factor = 1000;
  /// From the options of these names. Throws `UsageError` if they contradict each other or are out of range.
  static Retiming from_options(Ratio input_rate, std::optional<Ratio> factor, std::optional<Ratio> fps,
                               std::optional<Ratio> slow);

  Ratio output_rate() const { return rate.value_or(input_rate.times(factor)); }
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
  /// The frames on either side, if motion is cubic and they are evenly spaced.
  SharedFrame before = nullptr;
  SharedFrame after = nullptr;
  SharedFrame next_last = nullptr;  ///< The next span's `last`, if that span is known and has new frames.
  /// The input's frames around these two, at any distance, by which a scene cut is judged. The nearest comes first.
  std::array<SharedFrame, 3> preceding = {};
  SharedFrame following = nullptr;

  size_t new_frames() const {
    return std::count_if(slots.begin(), slots.end(), [](const Slot& slot) { return slot.place > 0; });
  }
};

/// Turns a video's frames into the spans of its output.
class Timeline {
 public:
  explicit Timeline(const Retiming& retiming) : retiming_(retiming), period_(1 / retiming.input_rate.value()) {}

  void push(SharedFrame frame) { window_.push_back(std::move(frame)); }
  /// Says that no more frames will come.
  void finish() { finished_ = true; }
  bool is_finished() const { return finished_; }
  /// Nothing if more frames are needed, or after the last span.
  std::optional<Span> next();

 private:
  static constexpr size_t longest_drawing = 4;
  size_t frames_in_span();
  bool is_given_cut(const Frame& first, const Frame& last) const;
  double start_of_motion(double from, double to) const;
  void add_times(double from, double to, bool moves, std::vector<Moment>& moments);
  Span take_span();
  void link(Span& earlier, Span& later) const;

  Retiming retiming_;
  double period_;  // The input's usual one.
  std::deque<SharedFrame> window_;
  std::array<SharedFrame, 3> preceding_;
  std::optional<Span> waiting_;  // For the span after it.
  bool finished_ = false;
  bool holding_ = false;  // The window's first frame has stood for too long to be a drawing of an animation.
  std::optional<double> origin_;
  int64_t place_ = 0;  // With a rate, the frames so far. With a factor, how far the next lies into its gap.
};

}  // namespace kinet
