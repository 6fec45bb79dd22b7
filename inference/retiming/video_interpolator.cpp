#include <kinet/core/base/option.h>
#include <kinet/data/files/limits.h>
#include <kinet/inference/retiming/frame_maker.h>
#include <kinet/inference/retiming/timeline.h>
#include <kinet/inference/retiming/video_interpolator.h>

namespace kinet {
namespace {

constexpr double largest_factor = 1000;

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
  if (video.fps && video.factor) fail<UsageError>("the options fps and factor both set the rate. Give one of them.");
  if (video.scene_threshold && !(*video.scene_threshold > 0))
    fail<UsageError>(option("scene-threshold"), " must be above 0. With no value, no scene cuts are looked for.");
  Retiming retiming{ratio_near("factor", video.factor.value_or(video.slow == 1 ? 2 : 1), 1, largest_factor),
                    {},
                    ratio_near("slow", video.slow, 1, largest_factor),
                    video.drop_duplicates,
                    !video.plain && !video.straight};
  if (video.fps) retiming.rate = ratio_near("fps", *video.fps, 0.001, largest_factor * video.input_fps / video.slow);
  if (!video.fps && retiming.factor.value() * video.slow > largest_factor)
    fail<UsageError>("the options factor and slow come to more than ", largest_factor, " together. Lower one of them.");
  return retiming;
}

InterpolatorOptions for_video(InterpolatorOptions options, const VideoOptions& video) {
  options.choose_scale = options.choose_scale || (!video.plain && options.scale == 1);
  options.keep_still = options.keep_still || !video.plain;
  return options;
}

}  // namespace

struct VideoInterpolator::State {
  Ratio input_rate;
  Retiming retiming;
  FrameMaker maker;

  /// The video so far.
  struct Position {
    std::deque<SharedFrame> waiting;
    std::optional<Timeline> timeline;
    SharedFrame newest;
    double origin = 0;  ///< The last time that was given, and the frames since then.
    int64_t untimed = 0;
    bool finished = false;
    Span span;
    std::optional<Span> upcoming;  ///< With curves, a span waits here for the one after it.
    size_t slot = 0;               ///< The next of the span's.
    std::optional<std::unique_ptr<interpolating::Gap>> gap;
  } at;

  State(const Weights& weights, const VideoOptions& video, const InterpolatorOptions& options)
      : input_rate(ratio_near("input-fps", video.input_fps, 0.001, 1e6)),
        retiming(retiming_for(video)),
        maker(weights, for_video(options, video), video.scene_threshold) {}

  SharedFrame next_waiting() {
    if (at.waiting.empty()) return nullptr;
    SharedFrame frame = std::move(at.waiting.front());
    at.waiting.pop_front();
    return frame;
  }

  bool ready() {
    if (!at.timeline) at.timeline.emplace(retiming, input_rate, [this] { return next_waiting(); });
    while (at.slot == at.span.slots.size()) {
      if (!at.finished && at.waiting.size() < at.timeline->wanted()) return false;
      std::optional<Span> span = at.timeline->next();
      if (retiming.curves) {
        if (span && at.upcoming) at.timeline->link(*at.upcoming, *span);
        std::swap(span, at.upcoming);
        if (!span && at.upcoming) continue;
      }
      if (!span) return false;
      at.span = std::move(*span);
      at.slot = 0;
      at.gap.reset();
    }
    return true;
  }

  void write(float place, const MutableImageView& out) {
    interpolating::Interpolation& running = maker.running();
    const FrameMaker::Task task(at.span, running.network().known_times());
    if (place > 0 && !at.gap) at.gap = maker.open(task);
    if (place == 0 || !at.gap.value()) return running.pixels().write(running.here(at.span.first->image), out);
    at.gap.value()->make(task.method, place, [&](const interpolating::Made& made) {
      running.pixels().write(made.image, out, made.witness);
    });
  }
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
const std::string& VideoInterpolator::model_name() const { return state().maker.running().name(); }
MemoryPool::Usage VideoInterpolator::memory() const { return state().maker.running().stream().pool().usage(); }
int64_t VideoInterpolator::cuts() const { return state().maker.cuts(); }
bool VideoInterpolator::ready() { return state().ready(); }
void VideoInterpolator::finish() { state().at.finished = true; }
void VideoInterpolator::reset() { state().at = {}; }

void VideoInterpolator::push(const ImageView& frame, std::optional<double> time) {
  State::Position& at = state().at;
  interpolating::Interpolation& running = state().maker.running();
  if (at.finished) fail<UsageError>("the video has been finished. Call reset() to begin another.");
  require_input("the frame", frame, at.newest ? at.newest->size() : frame.size, running.stream().device());
  if (at.newest && at.newest->has_alpha() != has_alpha(frame))
    fail("only some of the video's frames have alpha. Give all of them in one order.");
  const double period = 1 / state().input_rate.value();
  const double shown = time.value_or(at.origin + static_cast<double>(at.untimed) * period);
  if (!std::isfinite(shown) || (at.newest && shown <= at.newest->moment.time)) {
    fail<UsageError>("a frame cannot have the time ", shown, at.newest ? text(" after ", at.newest->moment.time) : "",
                     ". Give rising times in seconds, or none.");
  }
  if (const Retiming& retiming = state().retiming; retiming.rate && at.newest)
    limits::require_pause(at.newest->moment.time, shown, retiming.rate->value() * retiming.slow.value());
  running.require_room_for(frame.size);
  Frame kept{.moment = {shown, period}};
  running.call(
      [&] {
        kept.image = running.pixels().read_to_keep(frame, has_alpha(frame), false);
        if (!state().retiming.drop_duplicates) return;
        kept.picture = Image(frame.size);
        running.pixels().write(kept.image, kept.picture.view());
      },
      RunningModel::unreported);
  at.waiting.push_back(at.newest = std::make_shared<const Frame>(std::move(kept)));
  at.origin = time.value_or(at.origin);
  at.untimed = time ? 1 : at.untimed + 1;
}

std::optional<double> VideoInterpolator::pull(const MutableImageView& out) {
  if (!ready()) return std::nullopt;
  State::Position& at = state().at;
  interpolating::Interpolation& running = state().maker.running();
  require_view("the output", out, at.span.first->size(), running.stream().device());
  const Span::Slot slot = at.span.slots[at.slot];
  try {
    running.call([&] { state().write(slot.place, out); });
  } catch (const NonFinite&) {
    // Another try would fail too, and so would the other new frames between the same two.
    at.slot = slot.place > 0 ? at.span.slots.size() : at.slot + 1;
    throw;
  }
  ++at.slot;
  return slot.moment.time;
}

}  // namespace kinet
