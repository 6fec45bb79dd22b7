#pragma once

#include <kinet/inference/interpolation/span_interpolator.h>
#include <kinet/inference/video/frame_sink.h>

namespace kinet {

/// Shares a video's spans among workers, each with a thread and a stream. A GPU with the memory for it has two, so that
/// it computes one frame while the other is copied or waited for. The result does not depend on their number.
class DevicePool {
 public:
  DevicePool(const Weights& weights, InterpolatorOptions options, const std::vector<Device>& devices,
             std::optional<float> scene_threshold);

  InterpolationEngine& engine() { return workers_.front().engine(); }
  /// The time of the first frame after each scene cut that was found, in rising order.
  std::vector<double> cuts() const;

  /// Returns once the sink has written every frame. `read` gives the input's frames and then null, and `name_of` names
  /// an output frame by its count from 0.
  void run(Retiming retiming, const std::function<SharedFrame()>& read, FrameSink& sink,
           const std::function<std::string(int64_t)>& name_of);

 private:
  void add_worker(Device device);

  Weights weights_;
  InterpolatorOptions options_;
  std::optional<float> scene_threshold_;
  std::vector<Device> devices_;
  std::deque<SpanInterpolator> workers_;  // The first are one for each device.
};

}  // namespace kinet
