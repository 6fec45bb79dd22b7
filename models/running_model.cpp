#include <kinet/models/running_model.h>

namespace kinet {
namespace {

ModelSettings settings_for(const Weights& weights, TaskKind task, const ModelSettings& given) {
  weights.require_task(task);
  return weights.settle(given);
}

}  // namespace

RunningModel::RunningModel(const Weights& weights, TaskKind task, const ModelSettings& given, Device device,
                           const StreamOptions& options)
    : name(weights.model->name),
      settings(settings_for(weights, task, given)),
      stream(Stream::create(device, options)),
      model(infer([&] { return weights.instantiate(stream, settings); })) {}

void RunningModel::require_pair(const ImageView& first, const ImageView& last) const {
  require_view("the first frame", first, first.size, stream.device());
  require_view("the last frame", last, first.size, stream.device());
}

void RunningModel::rehearse(Size size, const std::function<void(const MutableImageView& frame)>& work) const {
  require_frame_size("a frame", size);
  infer([&] {
    std::vector<float> pixels(size_t{4} * size.width * size.height, 0.5F);
    const MutableImageView frame{
        .data = pixels.data(), .size = size, .order = PixelOrder::rgba, .type = DType::float32};
    const int64_t before = stream.pool().usage().system_allocations;
    for (int call = 0; call < (stream.device().is_cuda() ? Replay::calls_to_settle : 1); ++call) work(frame);
    if (stream.pool().usage().system_allocations == before && prepared_) return;
    prepared_ = true;
    stream.pool().consolidate();
    work(frame);  // The host supplies memory only once it is touched.
  });
}

void require_time(float time) {
  if (!(time >= 0 && time <= 1)) fail<UsageError>("the time must be from 0 to 1, not ", time);
}

}  // namespace kinet
