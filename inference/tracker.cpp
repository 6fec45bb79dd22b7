#include <kinet/inference/running_model.h>
#include <kinet/inference/tracker.h>
#include <kinet/inference/tracking/sequence.h>

namespace kinet {

struct Tracker::State : RunningModel {
  std::optional<tracking::Sequence> sequence;

  const TrackingConfig& config() const { return model().as_tracking_model().tracking_config(); }

  std::vector<Track> next(const ImageView& frame, const std::vector<Track>* detections) {
    require_input("the frame", frame, frame.size, stream().device());
    std::vector<Track> tracks;
    call([&] {
      const Tensor picture = pixels().read(frame);
      tracking::Sequence& video = sequence ? *sequence : sequence.emplace(config());
      retry_in_tf32([&] {
        tracks = video.next({model().as_tracking_model(), pixels().transfers(), &replay()}, on_stream(picture),
                            frame.type == DType::uint8 && !is_yuv(frame.order) ? 8 : 16, detections);
      });
    });
    return tracks;
  }
};

Tracker::Tracker(const Path& weights, const TrackerOptions& options)
    : Tracker(read_weights(weights, options.model), options) {}

Tracker::Tracker(const Weights& weights, const TrackerOptions& options)
    : state_(std::make_unique<State>(State{{weights, TaskKind::tracking, options}})) {}

Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

Tracker::State& Tracker::state() const { return unless_moved(state_, "Tracker"); }
const std::string& Tracker::model_name() const { return state().name(); }
const ModelSettings& Tracker::settings() const { return state().settings(); }
MemoryPool::Usage Tracker::memory() const { return state().stream().pool().usage(); }
Workload Tracker::workload() const { return state().workload(); }
void Tracker::reset() { state().sequence.reset(); }

std::vector<std::string> Tracker::class_names() const { return state().config().class_names; }

Box Tracker::field_of_view(Size size) const {
  require_frame_size("a frame", size);
  const Crop crop = tracking::crop_for(state().config(), size);
  const Box seen = crop.to_frame({0, 0, static_cast<float>(crop.size.width), static_cast<float>(crop.size.height)});
  return {std::max(seen.left, 0.0F), std::max(seen.top, 0.0F), std::min(seen.right, static_cast<float>(size.width)),
          std::min(seen.bottom, static_cast<float>(size.height))};
}

void Tracker::prepare(Size size) {
  reset();
  state().warm_up(size, [&](const MutableImageView& frame) {
    next(frame);
    next(frame);
    reset();
  });
}

std::vector<Track> Tracker::next(const ImageView& frame) { return state().next(frame, nullptr); }
std::vector<Track> Tracker::next(const ImageView& frame, const std::vector<Track>& detections) {
  return state().next(frame, &detections);
}

}  // namespace kinet
