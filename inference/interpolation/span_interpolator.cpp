#include <kinet/inference/interpolation/span_interpolator.h>

namespace kinet {

SpanInterpolator::Loaded& SpanInterpolator::loaded(const SharedFrame& frame, bool alpha) {
  for (Loaded& each : loaded_) {
    if (each.frame == frame && each.alpha == alpha)
      return each = {frame, alpha, engine_.on_stream(each.image), engine_.on_stream(each.downscaled),
                     engine_.on_stream(each.compared)};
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

Tensor SpanInterpolator::compared(const SharedFrame& frame, bool alpha) {
  if (!frame || !engine_.keeps_still()) return {};
  Tensor& input = loaded(frame, alpha).compared;
  if (!input.defined()) input = Stillness::input(image_of(frame, alpha));
  return input;
}

PreparedPair SpanInterpolator::prepare(const Span& span, const PairAnalysis& analysis) {
  const Size size = span.first->size();
  const bool alpha = span.first->has_alpha() || span.last->has_alpha();
  // The next span needs the later frame whole. A huge one is converted again then, to save the host's memory.
  const bool huge = least_shrink(size) > 1 && !engine_.stream().device().is_cuda();
  for (const SharedFrame& frame : {span.before, span.after}) {
    downscaled(frame, alpha);
    compared(frame, alpha);
    if (frame && (huge || frame == span.before)) loaded(frame, alpha).image = {};
  }
  const auto all = [&](auto form) {
    const auto of = [&](const SharedFrame& frame) { return (this->*form)(frame, alpha); };
    return NeighbourFrames{of(span.before), of(span.first), of(span.last), of(span.after)};
  };
  return {image_of(span.first, alpha), image_of(span.last, alpha), analysis,
          span.before || span.after ? all(&SpanInterpolator::downscaled) : NeighbourFrames(),
          engine_.keeps_still() ? Stillness::of(all(&SpanInterpolator::compared), size, analysis.levels) : Stillness()};
}

Tensor SpanInterpolator::measure(const SharedFrame& first, const SharedFrame& last) {
  const bool alpha = first->has_alpha() || last->has_alpha();
  const Tensor from = downscaled(first, alpha);
  return engine_.measure(from, downscaled(last, alpha), first->size());
}

PairAnalysis SpanInterpolator::analyse(const Span& span) {
  if (!analyses()) return {};
  const Size size = span.first->size();
  if (measured_frame_ == span.first) return engine_.analyse(statistics_.data(), size);
  return engine_.analyse(measure(span.first, span.last), size);
}

bool SpanInterpolator::is_at_cut(const Span& span, const SceneChange& change) {
  const auto frame_at = [&](int place) -> SharedFrame {
    if (place >= 0) return std::array{span.first, span.last, span.following}.at(place);
    return -place <= std::ssize(span.preceding) ? span.preceding.at(-place - 1) : nullptr;
  };
  const auto difference_of = [&](int from, int to) -> std::optional<float> {
    if (!frame_at(from) || !frame_at(to)) return std::nullopt;
    return engine_.analyse(measure(frame_at(from), frame_at(to)), span.first->size()).change.difference;
  };
  return scene_threshold_ && is_cut(change.difference, *scene_threshold_, difference_of);
}

void SpanInterpolator::open(const Span& span) {
  pair_.reset();
  open_frame_ = nullptr;
  engine_.require_room_for(span.first->size());
  const auto is_inner = [&](const Loaded& each) { return each.frame == span.first || each.frame == span.last; };
  std::erase_if(loaded_, [&](const Loaded& each) {
    return !is_inner(each) && std::ranges::find(span.preceding, each.frame) == span.preceding.end();
  });
  const auto drop_outer_images = [&] {
    for (Loaded& each : loaded_) {
      if (is_inner(each) || each.frame == span.following) continue;
      each.image = {};
      if (each.frame != span.before) each.compared = {};
    }
  };
  drop_outer_images();
  PairAnalysis analysis = analyse(span);
  analysis.levels = analysis.levels.for_bits(span.first->bits);
  if (is_at_cut(span, analysis.change)) {
    cuts_.push_back(span.last->moment.time);
  } else {
    drop_outer_images();
    pair_.emplace(engine_, prepare(span, analysis),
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
