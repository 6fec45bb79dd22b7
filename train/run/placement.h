#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/device.h>
#include <kinet/core/base/error.h>
#include <kinet/models/model_info.h>
#include <kinet/train/distributed/cluster.h>
#include <kinet/train/run/settings.h>

namespace kinet {

/// GPUs were asked for that are not there.
class KINET_API MissingGpus : public Error {
 public:
  /// The cure is to give the option `name` this value.
  MissingGpus(const std::string& cause, const std::string& name, const std::string& value);

  const std::string& cause() const { return cause_; }
  /// What would work here, in place of --gpus and --device.
  const std::string& flags() const { return flags_; }

 private:
  std::string cause_;
  std::string flags_;
};

/// Where this process's replicas run, and the threads of each.
struct Placement {
  std::vector<Device> devices;
  int threads;
  int workers;
  uint64_t cache_bytes;     ///< For decoded samples, in the whole process.
  std::string description;  ///< For people, with the reason if the choice was left open.
  std::string advice = {};  ///< A sentence for people, if the way that the process was started will slow it down.
};

/// Into how many passes a replica splits its samples of a step, so that they fit its memory.
int passes_that_fit(const ModelInfo& model, const Stream& stream, int64_t samples, Size crop);

/// Applies `device`, `gpus`, `replicas`, `threads`, `workers` and `cache_mb`.
KINET_API Placement place_replicas(const TrainSettings& settings, const ProcessPlace& process);

/// Whether `place_replicas` will choose GPUs.
bool asks_for_gpus(const TrainSettings& settings);

}  // namespace kinet
