#pragma once

#include <kinet/autograd/execution/replay.h>
#include <kinet/autograd/tape.h>
#include <kinet/inference/call_watch.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/inference/workload.h>
#include <set>

// What the task classes share.
namespace kinet {

/// A model with its weights, on a stream of its own. `retry_in_tf32` may replace the stream, and with it all that is on
/// it.
class RunningModel {
 public:
  template <class Options>
  RunningModel(const Weights& weights, TaskKind task, const Options& options)
      : info_(*weights.model),
        settings_(settings_for(weights, task, options.model, options.settings)),
        graphs_(options.graphs && weights.model->replayable),
        widens_(options.widen_on_overflow),
        notice_(options.notice),
        hooks_{options.progress, options.should_stop},
        engine_(start(weights, options.device, {options.threads, options.precision})) {}

  const std::string& name() const { return info_.name; }
  const ModelSettings& settings() const { return settings_; }
  const Stream& stream() const { return engine_->stream; }
  const Model& model() const { return *engine_->model; }
  Replay& replay() { return engine_->replay; }
  PixelIo& pixels() { return engine_->pixels; }
  Workload workload() const;

  void require_pair(const ImageView& first, const ImageView& last) const;
  /// Checks each pair, and that it has a fitting view among `outs`. Errors name the pair.
  template <class View>
  void require_batch(std::span<const ImagePair> pairs, std::span<const View> outs) const {
    if (outs.size() != pairs.size())
      fail<UsageError>("a batch of ", pairs.size(), " pairs needs as many outputs, not ", outs.size(), ".");
    require_pairs(pairs,
                  [&](size_t i) { require_view("the output", outs[i], pairs[i].first.size, stream().device()); });
  }
  void require_pairs(std::span<const ImagePair> pairs, const std::function<void(size_t index)>& also = {}) const;

  /// Throws `OutOfMemory` if the host's memory is clearly too small for frames of this size, since the system would
  /// sooner kill the process than refuse it. The network sees `share` of their pixels, and each takes `bytes` besides.
  void require_room(Size size, double share, double bytes);

  /// Calls `work` with nothing recorded. Afterwards the application may change the pixels that it read.
  void call(const std::function<void()>& work, CallPart part = {});
  static constexpr CallPart unreported{0, 0};

  /// How many of these pairs the network should take together, from the first on. The CPU gains nothing from that.
  size_t batch_size(std::span<const ImagePair> pairs) const;

  /// Calls `work`. If that throws `NonFinite` in fp16, and the options allow it, the model moves to a stream with a
  /// wider type, and `work` is called again. So it must change nothing before it has succeeded.
  void retry_in_tf32(const std::function<void()>& work);
  bool may_widen() const { return widens_ && stream().precision() == Precision::fp16; }
  /// `tensor`, or a copy on the present stream if it was made before `retry_in_tf32` replaced that.
  Tensor on_stream(const Tensor& tensor) const;

  /// Calls `work` with a blank frame of the kind that needs the most memory, and leaves the pools with room for that.
  void warm_up(Size size, const std::function<void(const MutableImageView& frame)>& work);

 private:
  struct Engine {
    Stream stream;
    std::shared_ptr<const Model> model;
    Replay replay;
    PixelIo pixels;
    bool prepared = false;
  };

  static ModelSettings settings_for(const Weights& weights, TaskKind task, const std::string& model,
                                    const ModelSettings& given);
  std::unique_ptr<Engine> start(const Weights& weights, Device device, const StreamOptions& options) const;
  void widen(const std::function<void()>& work);
  void run_example(const Model& network, Size size) const;
  double expected_layers();

  ModelInfo info_;
  ModelSettings settings_;
  bool graphs_;
  bool widens_;
  Notice notice_;
  CallHooks hooks_;
  double layers_ = 0;
  std::set<std::string> told_;
  Size roomy_size_;
  std::unique_ptr<Engine> engine_;
};

/// A kind for `Replay::run`, for work whose inputs do not tell the size of the frames.
inline int64_t kind_at(int work, Size size) { return int64_t{size.height} << 40 | int64_t{size.width} << 8 | work; }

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
