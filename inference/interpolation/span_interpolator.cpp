#include <kinet/inference/interpolation/span_interpolator.h>

namespace kinet {

SpanInterpolator::Loaded& SpanInterpolator::loaded(const SharedFrame& frame, bool alpha) {
  for (Loaded& each : loaded_) {
    if (each.frame == frame && each.alpha == alpha)
      return each = {frame, alpha, engine_.on_stream(each.image), engine_.on_stream(each.downscaled)};
  }
  return loaded_.emplace_back(Loaded{frame, alpha});
}

Tensor SpanInterpolator::image_of(const SharedFrame& frame, bool alpha) {
  Tensor& image = loaded(frame, alpha).image;
  if (!image.defined()) image = engine_.on_stream(engine_.pixels().read(*frame, alpha, false));
  return image;
}

Tensor SpanInterpolator::downscaled(const SharedFrame& frame, bool alpha) {
  if (!frame) return {};
  Tensor& small = loaded(frame, alpha).downscaled;
  if (!small.defined()) small = downscale(image_of(frame, alpha));
  return small;
}

NeighbourFrames SpanInterpolator::neighbours_of(const Span& span, bool alpha) {
  if (!span.before && !span.after) return {};
  // The next span needs the later frame whole. A huge one is converted again then, to save the host's memory.
  const bool huge = least_shrink(span.first->size()) > 1 && !engine_.stream().device().is_cuda();
  const auto outer = [&](const SharedFrame& frame, bool keeps_image) {
    Tensor small = downscaled(frame, alpha);
    if (frame && !keeps_image) loaded(frame, alpha).image = {};
    return small;
  };
  return {outer(span.before, false), downscaled(span.first, alpha), downscaled(span.last, alpha),
          outer(span.after, !huge)};
}

Tensor SpanInterpolator::measure(const SharedFrame& first, const SharedFrame& last) {
  const bool alpha = first->has_alpha() || last->has_alpha();
  const Tensor from = downscaled(first, alpha);
  return engine_.measure(from, downscaled(last, alpha), first->size());
}

PairAnalysis SpanInterpolator::analyse(const Span& span) {
  if (!analyses()) return {};
  const Size size = span.first->size();
  if (measured_frame_ == span.first) return PairAnalysis::from(statistics_.data(), size, engine_.chooses_scale());
  return engine_.analyse(measure(span.first, span.last), size);
}

void SpanInterpolator::open(const Span& span) {
  pair_.reset();
  open_frame_ = nullptr;
  engine_.require_room_for(span.first->size());
  const auto is_inner = [&](const Loaded& each) { return each.frame == span.first || each.frame == span.last; };
  std::erase_if(loaded_, [&](const Loaded& each) { return !is_inner(each) && each.frame != span.before; });
  for (Loaded& each : loaded_) {
    if (!is_inner(each)) each.image = {};
  }
  const PairAnalysis analysis = analyse(span);
  if (scene_threshold_ && analysis.change.is_cut(*scene_threshold_)) {
    ++cuts_;
  } else {
    const bool alpha = span.first->has_alpha() || span.last->has_alpha();
    const NeighbourFrames neighbours = neighbours_of(span, alpha);
    pair_.emplace(engine_, PreparedPair{image_of(span.first, alpha), image_of(span.last, alpha), analysis, neighbours},
                  PairInterpolator::method_for(engine_.network().known_times(), span.new_frames()));
  }
  open_frame_ = span.first;
}

std::optional<Readback> SpanInterpolator::write(const Span& span, float place, const PixelLayout& out) {
  if (open_frame_ != span.first) open(span);
  if (!pair_) return std::nullopt;
  // Measuring the next pair now saves a wait, unless this is the CPU or the output has a stream of its own.
  const bool looks_ahead = span.next_last && place == span.slots.back().place && analyses() &&
                           engine_.stream().device().is_cuda() && !out.view().stream;
  Readback back;
  pair_->make(place, [&](const FrameResult& result) {
    back = engine_.pixels().write(result, out, looks_ahead ? measure(span.last, span.next_last) : Tensor());
  });
  measured_frame_ = looks_ahead ? span.last : nullptr;
  statistics_ = back.statistics;
  return back;
}

void SpanInterpolator::reset() {
  pair_.reset();
  loaded_.clear();
  open_frame_ = measured_frame_ = nullptr;
}

}  // namespace kinet
