#include <kinet/data/files/limits.h>
#include <kinet/inference/retiming/timeline.h>

#include <algorithm>

namespace kinet {

Timeline::Timeline(const Retiming& retiming, Ratio input_rate, std::function<SharedFrame()> read)
    : retiming_(retiming), period_(1 / input_rate.value()), read_(std::move(read)) {}

bool Timeline::has_frames(size_t count) {
  while (window_.size() < count && !ended_) {
    SharedFrame frame = read_();
    ended_ = !frame;
    if (frame) window_.push_back(std::move(frame));
  }
  return window_.size() >= count;
}

size_t Timeline::frames_in_span() {
  if (!retiming_.drop_duplicates) return 1;
  size_t count = 1;
  while (count <= longest_drawing && has_frames(count + 1) && is_repeat(*window_[0], *window_[count], held_drawing))
    ++count;
  holding_ = count > longest_drawing || (holding_ && count > 1);
  return holding_ ? 1 : count;
}

// A screen recording has no frames while nothing happens. Its next picture must not fade in over all that time.
double Timeline::start_of_motion(double from, double to) const {
  return to - from > std::max(1.0, 10 * period_) ? to - 0.1 : from;
}

// In the input's time. Whole numbers keep it exact over any length.
void Timeline::add_times(double from, double to, bool moves, std::vector<Moment>& moments) {
  if (retiming_.rate) {
    const double step = 1 / (retiming_.rate->value() * retiming_.slow.value());
    const double tolerance = std::min({time_tolerance, step / 4, period_ / 4});
    limits::require_pause(from, to, 1 / step);
    if (!origin_) origin_ = from;
    for (;; ++place_) {
      const double time = *origin_ + static_cast<double>(place_) * step;
      if (time >= to - tolerance && place_ > 0) return;
      moments.push_back({time < from + tolerance ? from : time, step});
    }
  }
  const Ratio factor = retiming_.factor.times(retiming_.slow);
  const double begin = moves ? start_of_motion(from, to) : from;
  const auto time_at = [&](int64_t place) {
    return place == 0 ? from
                      : begin + (to - begin) * static_cast<double>(place) / static_cast<double>(factor.numerator);
  };
  for (; place_ < factor.numerator; place_ += factor.denominator)
    moments.push_back({time_at(place_), time_at(place_ + factor.denominator) - time_at(place_)});
  place_ -= factor.numerator;
}

std::optional<Span> Timeline::next() {
  if (!has_frames(1)) return std::nullopt;
  const size_t count = frames_in_span();
  Span span{window_[0], has_frames(count + 1) ? window_[count] : nullptr};
  if (span.last && !span.first->image.defined() && span.last->bytes() == span.first->bytes()) span.last = nullptr;

  std::vector<Moment> moments;
  const double from = span.first->moment.time;
  double to = from;
  for (size_t i = 0; i < count; ++i) {
    const Moment shown = window_.front()->moment;
    window_.pop_front();
    to = window_.empty() ? shown.time + shown.duration : window_.front()->moment.time;
    add_times(shown.time, to, span.last != nullptr, moments);
  }
  const double begin = start_of_motion(from, to);
  const double slow = retiming_.slow.value();
  for (const Moment moment : moments) {
    // Rounding makes a half exact, wherever in the video it lies.
    const double place =
        span.last ? std::max(std::round((moment.time - begin) / (to - begin) * 0x1p20), 0.0) / 0x1p20 : 0;
    span.slots.push_back({{moment.time * slow, moment.duration * slow}, static_cast<float>(place)});
  }
  return span;
}

void Timeline::link(Span& earlier, Span& later) const {
  if (!retiming_.curves || !earlier.last || !later.last) return;
  const double start = earlier.first->moment.time;
  const double middle = later.first->moment.time;
  const double ratio = (later.last->moment.time - middle) / (middle - start);
  // Containers round their times to a millisecond, which is up to a quarter of a fast camera's period.
  if (ratio < 0.75 || ratio > 1 / 0.75 || start_of_motion(start, middle) != start) return;
  earlier.after = later.last;
  later.before = earlier.first;
}

}  // namespace kinet
