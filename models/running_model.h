#pragma once

#include <kinet/autograd/replay.h>
#include <kinet/autograd/tape.h>
#include <kinet/models/pixel_io.h>
#include <kinet/models/weights.h>

// What the task classes share.
namespace kinet {

/// A model with its weights, on a stream of its own.
struct RunningModel {
  std::string name;
  ModelSettings settings;
  Stream stream;
  std::unique_ptr<const Model> model;
  mutable Replay replay{stream};

  template <class Options>
  RunningModel(const Weights& weights, TaskKind task, const Options& options)
      : RunningModel(weights, task, options.settings, options.device, {options.threads, options.precision}) {}

  template <class Network>
  const Network& as() const {
    return dynamic_cast<const Network&>(*model);
  }

  void require_pair(const ImageView& first, const ImageView& last) const;

  /// Calls `work` with a blank frame of the kind that needs the most memory, and leaves the pool with room for that.
  void rehearse(Size size, const std::function<void(const MutableImageView& frame)>& work) const;

 private:
  RunningModel(const Weights& weights, TaskKind task, const ModelSettings& given, Device device,
               const StreamOptions& options);

  mutable bool prepared_ = false;
};

void require_time(float time);

/// Calls `work` with nothing recorded. The standard library's lack of memory becomes `OutOfMemory`.
template <class Work>
auto infer(const Work& work) try {
  const NoGrad unrecorded;
  return work();
} catch (const std::bad_alloc&) {
  fail<OutOfMemory>("out of memory on the host.");
}

}  // namespace kinet
