#include <kinet/inference/video/device_pool.h>

#include <algorithm>
#include <future>

namespace kinet {
namespace {

// A worker gets at least so many new frames in a row, since the frames where its turn begins go to two workers.
constexpr size_t frames_in_a_turn = 8;

// One worker needs up to about 500 bytes for each pixel.
bool has_room_for_two(Device device, Size frames) {
  return device.is_cuda() && gpu_info(device).memory_bytes >= uint64_t{2000} * frames.width * frames.height;
}

// As the planes of `format`, or if that is null, as an image.
SharedFrame make_frame(SpanInterpolator& device, const Span& span, float place, const VideoFormat* format) {
  const PixelLayout layout =
      format != nullptr ? PixelLayout(*format) : PixelLayout::of_image(span.first->layout, span.last->layout);
  std::optional<Readback> back;
  device.engine().call([&] { back = device.write(span, place, layout); });
  return back ? std::make_shared<const Frame>(back->pixels, layout) : span.first;
}

std::optional<Span> next_span(Timeline& timeline, const std::function<SharedFrame()>& read) {
  std::optional<Span> span;
  while (!(span = timeline.next()) && !timeline.is_finished()) {
    if (SharedFrame frame = read()) {
      timeline.push(std::move(frame));
    } else {
      timeline.finish();
    }
  }
  return span;
}

}  // namespace

DevicePool::DevicePool(const Weights& weights, InterpolatorOptions options, const std::vector<Device>& devices,
                       std::optional<float> scene_threshold)
    : weights_(weights), options_(std::move(options)), scene_threshold_(scene_threshold), devices_(devices) {
  for (const Device device : devices) add_worker(device);
}

void DevicePool::add_worker(Device device) {
  options_.device = device;
  workers_.emplace_back(weights_, options_, scene_threshold_);
}

std::vector<double> DevicePool::cuts() const {
  std::vector<double> times;
  for (const SpanInterpolator& worker : workers_) times.insert(times.end(), worker.cuts().begin(), worker.cuts().end());
  std::ranges::sort(times);
  return times;
}

void DevicePool::run(Retiming retiming, const std::function<SharedFrame()>& read, FrameSink& sink,
                     const std::function<std::string(int64_t)>& name_of) {
  retiming.looks_ahead = true;
  Timeline timeline(retiming);
  std::optional<Span> next = next_span(timeline, read);
  if (next && workers_.size() == devices_.size() && std::all_of(devices_.begin(), devices_.end(), [&](Device device) {
        return has_room_for_two(device, next->first->size());
      })) {
    for (const Device device : devices_) add_worker(device);
  }
  const size_t count = workers_.size();
  const size_t backlog = count == 1 ? 3 : 3 * frames_in_a_turn * count;
  sink.set_backlog(backlog);
  std::vector<TaskThread> threads(count);
  for (size_t i = 0; i < count; ++i) {
    threads[i].set_backlog(backlog);
    threads[i].add([device = workers_[i].engine().stream().device()] { bind_thread(device); });
  }

  // An error destroys this before the threads, which then skip the frames that are left.
  const auto running = std::make_shared<bool>();

  size_t turn = 0;
  size_t in_turn = 0;
  // A GPU's second worker starts after the first one's first frame, so as not to disturb the tuner's timings.
  std::vector<bool> started(count);
  for (; next; next = next_span(timeline, read)) {
    in_turn += next->new_frames();
    const bool ends_turn = count > 1 && in_turn >= frames_in_a_turn;
    if (ends_turn) next->next_last = nullptr;
    const auto span = std::make_shared<const Span>(std::move(*next));
    for (const Span::Slot& slot : span->slots) {
      const std::string name = name_of(sink.count());
      if (sink.skip(name, slot.moment)) continue;
      if (slot.place == 0) {
        sink.add(name, slot.moment, [frame = span->first] { return frame; });
        continue;
      }
      const auto task =
          std::make_shared<std::packaged_task<SharedFrame()>>([&device = workers_[turn], span, slot, &sink] {
            return make_frame(device, *span, slot.place, sink.video());
          });
      const std::shared_future<SharedFrame> frame = task->get_future();
      threads[turn].add([task, job = std::weak_ptr(running)] {
        if (!job.expired()) (*task)();
      });
      if (const size_t second = turn + devices_.size(); second < count && !started[turn])
        threads[second].add([frame] { frame.wait(); });
      started[turn] = true;
      sink.add(name, slot.moment, [frame] { return frame.get(); });
    }
    if (!ends_turn) continue;
    turn = (turn + 1) % count;
    in_turn = 0;
  }
  sink.drain();
}

}  // namespace kinet
