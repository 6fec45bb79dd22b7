#include <kinet/core/base/option.h>
#include <kinet/data/files/limits.h>
#include <kinet/inference/interpolation/timeline.h>

#include <algorithm>
#include <utility>

namespace kinet {

Retiming Retiming::from_options(Ratio input_rate, std::optional<Ratio> factor, std::optional<Ratio> fps,
                                std::optional<Ratio> slow) {
  if (fps && factor)
    fail<UsageError>(option("fps"), " and ", option("factor"), " both set the rate. Give one of them.");
  Retiming retiming{input_rate, factor.value_or(Ratio{slow ? 1 : 2, 1}), fps, slow.value_or(Ratio())};
  for (const auto& [name, value] : {std::pair{"factor", retiming.factor.value()}, {"slow", retiming.slow.value()}}) {
    if (value < 1 || value > largest_factor)
      fail<UsageError>(option(name), " cannot be ", value, ". Give 1 to ", largest_factor, ".");
  }
  const double rate = fps ? fps->value() : input_rate.value() * retiming.factor.value();
  const double slowed = input_rate.value() / retiming.slow.value();
  if (rate > largest_factor * slowed * 1.001) {  // NTSC's rates count as the round ones.
    fail<UsageError>("a rate of ", rate, " is too high for frames at ", slowed, " a second. Lower ", option("fps"),
                     ", ", option("factor"), " or ", option("slow"), ".");
  }
  return retiming;
}

size_t Timeline::frames_in_span() {
  if (!retiming_.drop_duplicates) return 1;
  size_t count = 1;
  while (count <= longest_drawing && count < window_.size() && is_repeat(*window_[0], *window_[count], held_drawing))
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

// Times are typed to the millisecond.
bool Timeline::is_given_cut(const Frame& first, const Frame& last) const {
  const double tolerance = std::min(2 * time_tolerance, period_ / 2);
  const auto cut = std::upper_bound(retiming_.cuts.begin(), retiming_.cuts.end(), first.moment.time + tolerance);
  return cut != retiming_.cuts.end() && *cut <= last.moment.time + tolerance;
}

Span Timeline::take_span() {
  const size_t count = frames_in_span();
  Span span{window_[0], count < window_.size() ? window_[count] : nullptr};
  if (span.last && !span.first->is_unpacked() && span.last->bytes() == span.first->bytes()) span.last = nullptr;
  if (span.last && is_given_cut(*span.first, *span.last)) span.last = nullptr;
  span.preceding = std::exchange(preceding_, {span.first, preceding_[0], preceding_[1]});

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
  earlier.following = later.last ? later.last : later.first;
  if (later.new_frames() > 0) earlier.next_last = later.last;
  if (!retiming_.cubic_motion || !earlier.last || !later.last) return;
  const double start = earlier.first->moment.time;
  const double middle = later.first->moment.time;
  const double ratio = (later.last->moment.time - middle) / (middle - start);
  // Containers round their times to a millisecond, which is up to a quarter of a fast camera's period.
  if (ratio < 0.75 || ratio > 1 / 0.75 || start_of_motion(start, middle) != start) return;
  earlier.after = later.last;
  later.before = earlier.first;
}

std::optional<Span> Timeline::next() {
  const size_t needed = finished_ ? 1 : retiming_.drop_duplicates ? longest_drawing + 2 : 2;
  while (window_.size() >= needed) {
    Span span = take_span();
    if (!retiming_.cubic_motion && !retiming_.looks_ahead) return span;
    if (waiting_) link(*waiting_, span);
    if (std::optional<Span> earlier = std::exchange(waiting_, std::move(span))) return earlier;
  }
  return finished_ ? std::exchange(waiting_, std::nullopt) : std::nullopt;
}

}  // namespace kinet
