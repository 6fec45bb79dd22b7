#include <kinet/inference/video/retimer.h>

#include <list>

namespace kinet {
namespace {

// A device gets at least so many new frames in a row, since the frame where its turn begins goes to two devices.
constexpr size_t frames_in_a_turn = 8;

/// A maker's thread, and the queues to and from it.
class Worker {
 public:
  Worker(FrameMaker& maker, std::shared_ptr<const VideoFormat> format, size_t backlog)
      : tasks_(backlog),
        made_(std::make_shared<Channel<SharedFrame>>(backlog)),
        thread_([this, &maker, format = std::move(format)] { work(maker, format); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    tasks_.close();
    made_->close(std::make_exception_ptr(Error("the job was stopped.")));
    thread_.join();
  }

  void add(FrameMaker::Task task) {
    if (!tasks_.send(std::move(task))) tasks_.check();
  }

  /// Each call of the result waits for the next frame. It may outlive the worker.
  std::function<SharedFrame()> outlet() const {
    return [made = made_] {
      SharedFrame frame = made->receive().value_or(nullptr);
      if (!frame) made->check();
      return frame;
    };
  }

 private:
  void work(FrameMaker& maker, const std::shared_ptr<const VideoFormat>& format) try {
    bind_thread(maker.running().stream().device());
    while (const std::optional<FrameMaker::Task> task = tasks_.receive()) {
      made_->check();
      maker.make(*task, format, [&](SharedFrame frame) {
        if (!made_->send(std::move(frame))) made_->check();
      });
    }
  } catch (...) {
    made_->close(std::current_exception());
    tasks_.close(std::current_exception());
  }

  Channel<FrameMaker::Task> tasks_;
  std::shared_ptr<Channel<SharedFrame>> made_;
  std::thread thread_;
};

}  // namespace

Retimer::Retimer(const Weights& weights, InterpolatorOptions options, const std::vector<Device>& devices,
                 std::optional<float> scene_cut) {
  for (const Device device : devices) {
    options.device = device;
    makers_.push_back(std::make_unique<FrameMaker>(weights, options, scene_cut));
  }
}

int64_t Retimer::cuts() const {
  int64_t count = 0;
  for (const std::unique_ptr<FrameMaker>& maker : makers_) count += maker->cuts();
  return count;
}

void Retimer::run(Timeline& timeline, FrameSink& sink, const std::function<std::string(int64_t)>& name_of) {
  const bool alone = makers_.size() == 1;
  const KnownTimes known = running().network().known_times();
  const auto format = sink.video() != nullptr ? std::make_shared<const VideoFormat>(*sink.video()) : nullptr;
  std::list<Worker> workers;  // The first has its turn.
  for (const std::unique_ptr<FrameMaker>& maker : makers_)
    workers.emplace_back(*maker, format, alone ? 1 : 2 * frames_in_a_turn);
  sink.set_backlog(alone ? 3 : 3 * frames_in_a_turn * makers_.size());

  size_t in_turn = 0;
  for (std::optional<Span> span = timeline.next(), next; span; span = std::move(next)) {
    next = timeline.next();
    if (next) timeline.link(*span, *next);
    FrameMaker::Task task(*span, known);
    auto slot = span->slots.begin();
    while (slot != span->slots.end() && sink.skip(name_of(sink.count()), slot->moment)) ++slot;
    for (auto each = slot; each != span->slots.end(); ++each) {
      if (each->place > 0) task.places.push_back(each->place);
    }
    in_turn += task.places.size();
    const bool passes_on = !alone && in_turn >= frames_in_a_turn;
    if (!passes_on && next && next->new_frames() > 0) task.ahead = next->last;
    if (!task.places.empty()) workers.front().add(std::move(task));
    for (; slot != span->slots.end(); ++slot) {
      const std::function<SharedFrame()> original = [frame = span->first] { return frame; };
      sink.add(name_of(sink.count()), slot->moment, slot->place > 0 ? workers.front().outlet() : original);
    }
    if (!passes_on) continue;
    workers.splice(workers.end(), workers, workers.begin());
    in_turn = 0;
  }
  sink.drain();
}

}  // namespace kinet
