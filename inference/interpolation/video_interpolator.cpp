#include <kinet/core/base/option.h>
#include <kinet/data/files/limits.h>
#include <kinet/inference/interpolation/span_interpolator.h>
#include <kinet/inference/interpolation/video_interpolator.h>

namespace kinet {
namespace {

// The simplest fraction that is as good as `value`, such as 30000/1001.
Ratio ratio_near(const char* name, double value, double least, double most) {
  if (!(value >= least && value <= most))
    fail<UsageError>(option(name), " cannot be ", value, ". Give ", least, " to ", most, ".");
  int64_t below = 1;
  const auto above = [&] { return value * static_cast<double>(below); };
  while (below < 100'000 && std::abs(above() - std::round(above())) > 1e-9 * above()) ++below;
  return Ratio{std::llround(above()), below}.times({});
}

Retiming retiming_for(const VideoOptions& video) {
  if (video.scene_threshold && !(*video.scene_threshold > 0))
    fail<UsageError>(option("scene-threshold"), " must be above 0. With no value, no scene cuts are looked for.");
  const auto factor = [](const char* name, double value) {
    return std::optional(ratio_near(name, value, 1, Retiming::largest_factor));
  };
  Retiming retiming =
      Retiming::from_options(ratio_near("input-fps", video.input_fps, 0.001, 1e6),
                             video.factor ? factor("factor", *video.factor) : std::nullopt,
                             video.fps ? std::optional(ratio_near("fps", *video.fps, 0.001, 1e9)) : std::nullopt,
                             video.slow != 1 ? factor("slow", video.slow) : std::nullopt);
  retiming.drop_duplicates = video.drop_duplicates;
  retiming.cubic_motion = !video.plain && !video.straight;
  return retiming;
}

InterpolatorOptions for_video(InterpolatorOptions options, const VideoOptions& video) {
  options.choose_scale = options.choose_scale || (!video.plain && options.scale == 1);
  options.keep_still = options.keep_still || !video.plain;
  return options;
}

}  // namespace

struct VideoInterpolator::State {
  Retiming retiming;
  SpanInterpolator spans;

  /// The video so far.
  struct Position {
    Timeline timeline;
    SharedFrame newest = nullptr;
    double origin = 0;    ///< The last time that was given.
    int64_t untimed = 0;  ///< The frames since then.
    Span span = {};
    size_t slot = 0;  ///< The next of the span's.
  } at{Timeline(retiming)};

  State(const Weights& weights, const VideoOptions& video, const InterpolatorOptions& options)
      : retiming(retiming_for(video)), spans(weights, for_video(options, video), video.scene_threshold) {}
};

VideoInterpolator::VideoInterpolator(const Path& weights, const VideoOptions& video, const InterpolatorOptions& options)
    : VideoInterpolator(read_weights(weights, options.model), video, options) {}

VideoInterpolator::VideoInterpolator(const Weights& weights, const VideoOptions& video,
                                     const InterpolatorOptions& options)
    : state_(std::make_unique<State>(weights, video, options)) {}

VideoInterpolator::VideoInterpolator(VideoInterpolator&&) noexcept = default;
VideoInterpolator& VideoInterpolator::operator=(VideoInterpolator&&) noexcept = default;
VideoInterpolator::~VideoInterpolator() = default;

VideoInterpolator::State& VideoInterpolator::state() const { return unless_moved(state_, "VideoInterpolator"); }
const std::string& VideoInterpolator::model_name() const { return state().spans.engine().name(); }
MemoryPool::Usage VideoInterpolator::memory() const { return state().spans.engine().stream().pool().usage(); }
int64_t VideoInterpolator::cuts() const { return std::ssize(state().spans.cuts()); }
void VideoInterpolator::finish() { state().at.timeline.finish(); }

void VideoInterpolator::reset() {
  state().at = {Timeline(state().retiming)};
  state().spans.reset();
}

bool VideoInterpolator::ready() {
  State::Position& at = state().at;
  while (at.slot == at.span.slots.size()) {
    std::optional<Span> span = at.timeline.next();
    if (!span) return false;
    at.span = std::move(*span);
    at.slot = 0;
  }
  return true;
}

void VideoInterpolator::push(const ImageView& frame, std::optional<double> time) {
  State::Position& at = state().at;
  InterpolationEngine& engine = state().spans.engine();
  if (at.timeline.is_finished()) fail<UsageError>("the video has been finished. Call reset() to begin another.");
  require_input("the frame", frame, at.newest ? at.newest->size() : frame.size, engine.stream().device());
  if (at.newest && at.newest->has_alpha() != has_alpha(frame))
    fail("only some of the video's frames have alpha. Give all of them in one order.");
  const double period = 1 / state().retiming.input_rate.value();
  const double shown = time.value_or(at.origin + static_cast<double>(at.untimed) * period);
  if (!std::isfinite(shown) || (at.newest && shown <= at.newest->moment.time)) {
    fail<UsageError>("a frame cannot have the time ", shown, at.newest ? text(" after ", at.newest->moment.time) : "",
                     ". Give rising times in seconds, or none.");
  }
  if (const Retiming& retiming = state().retiming; retiming.rate && at.newest)
    limits::require_pause(at.newest->moment.time, shown, retiming.rate->value() * retiming.slow.value());
  engine.require_room_for(frame.size);
  std::shared_ptr<Frame> copy;
  engine.call(
      [&] {
        copy = std::make_shared<Frame>(engine.pixels().read_to_keep(frame, has_alpha(frame), false));
        if (!state().retiming.drop_duplicates) return;
        Image bytes(frame.size);
        engine.pixels().write(copy->data, bytes.view());
        copy->host_copy = std::make_shared<const Frame>(bytes);
      },
      RunningModel::unreported);
  copy->bits = PixelLayout(frame).bits();
  copy->moment = {shown, period};
  at.newest = copy;
  at.timeline.push(copy);
  at.origin = time.value_or(at.origin);
  at.untimed = time ? 1 : at.untimed + 1;
}

std::optional<double> VideoInterpolator::pull(const MutableImageView& out) {
  if (!ready()) return std::nullopt;
  State::Position& at = state().at;
  InterpolationEngine& engine = state().spans.engine();
  require_view("the output", out, at.span.first->size(), engine.stream().device());
  const Span::Slot slot = at.span.slots[at.slot];
  try {
    engine.call([&] {
      const bool is_new = slot.place > 0 && state().spans.write(at.span, slot.place, PixelLayout(out));
      if (!is_new) engine.pixels().write(engine.on_stream(at.span.first->data), out);
    });
  } catch (const NonFinite&) {
    // Another try would fail too, and so would the other new frames between the same two.
    at.slot = slot.place > 0 ? at.span.slots.size() : at.slot + 1;
    throw;
  }
  ++at.slot;
  return slot.moment.time;
}

}  // namespace kinet
