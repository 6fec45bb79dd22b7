#include <kinet/core/base/host_limits.h>
#include <kinet/core/precision.h>
#include <kinet/core/tuning.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/running_model.h>
#include <kinet/inference/weights/shared_models.h>

namespace kinet {

ModelSettings RunningModel::settings_for(const Weights& weights, TaskKind task, const std::string& model,
                                         const ModelSettings& given) {
  weights.require_model(model);
  weights.require_task(task);
  return weights.resolve(given);
}

std::unique_ptr<RunningModel::Engine> RunningModel::start(const Weights& weights, Device device,
                                                          const StreamOptions& options) const {
  const Stream made = Stream::create(device, options);
  return infer([&] {
    const std::shared_ptr<const Model> model =
        weights.shared ? weights.shared->get(weights, made, settings_) : weights.instantiate(made, settings_);
    return std::make_unique<Engine>(Engine{made, model, Replay(made, graphs_), PixelIo(made)});
  });
}

Workload RunningModel::workload() const {
  return {stream().precision(), stream().tally(), stream().tally_by_kernel(), graph_log(stream()).launches};
}

void RunningModel::require_pair(const ImageView& first, const ImageView& last) const {
  require_input("the first frame", first, first.size, stream().device());
  require_input("the last frame", last, first.size, stream().device());
}

void RunningModel::require_pairs(std::span<const ImagePair> pairs,
                                 const std::function<void(size_t index)>& also) const {
  for (size_t i = 0; i < pairs.size(); ++i) {
    try {
      require_pair(pairs[i].first, pairs[i].last);
      if (also) also(i);
    } catch (const Error& error) {
      fail("in the pair at index ", i, ", ", error.what());
    }
  }
}

// Beyond a few million pixels one pair fills a GPU, and more would only take memory.
size_t RunningModel::batch_size(std::span<const ImagePair> pairs) const {
  constexpr int64_t most_pixels = 4'000'000;
  const Size size = pairs.front().first.size;
  const size_t most = stream().device().is_cuda() ? std::min<size_t>(most_pixels / size.width / size.height, 16) : 1;
  size_t count = 1;
  while (count < std::min(most, pairs.size()) && pairs[count].first.size == size) ++count;
  return count;
}

void RunningModel::run_example(const Model& network, Size size) const {
  const NamedTensors batch = info_.example_batch(1, size, network.parameters().stream());
  const Tensor result = info_.infer(network, batch);
  if (info_.task == TaskKind::flow) refine_if_asked(network, batch.at("first"), batch.at("last"), result);
}

void RunningModel::require_room(Size size, double share, double bytes) {
  const double pixels = static_cast<double>(size.width) * size.height;
  if (stream().device().is_cuda() || pixels * std::max(share, 1.0) < 4e6 || size == roomy_size_) return;
  // A small trial tells what the network takes for each pixel. The pool rounds that up, so only most of it counts.
  constexpr int side = 512;
  const Stream apart = Stream::create(Device::cpu());
  const auto copy = Weights{&info_, model().parameters().state(), settings_}.instantiate(apart, settings_);
  const size_t before = apart.pool().usage().reserved;
  infer([&] { run_example(*copy, {side, side}); });
  const double network = 0.7 * static_cast<double>(apart.pool().usage().peak_reserved - before) / (side * side);
  const auto needed = static_cast<uint64_t>(pixels * (share * network + bytes));
  if (const uint64_t there = available_host_memory() + stream().pool().usage().reserved; needed > there) {
    fail<OutOfMemory>("out of memory: frames of ", size, " need over ", format_bytes(needed), ", and the host has ",
                      format_bytes(there), " free.");
  }
  roomy_size_ = size;
}

// The number of layers in a call hardly depends on the size of the frames, so small ones tell it.
double RunningModel::expected_layers() {
  if (layers_ == 0 && hooks_.progress && !stream().device().is_cuda()) {
    const auto trial = [&] { run_example(model(), {64, 64}); };
    trial();  // This also runs the kernels that prepare the weights.
    layers_ = count_layers(trial);
  }
  return layers_;
}

void RunningModel::call(const std::function<void()>& work, CallPart part) {
  // A call that did not wait left its pinned memory taken.
  if (pixels().transfers().pending()) pixels().transfers().wait();
  try {
    infer([&] { watch_call(hooks_, part, expected_layers(), work); });
  } catch (...) {
    const std::exception_ptr first = std::current_exception();
    try {
      pixels().finish_reading();
    } catch (const Error&) {
      std::rethrow_exception(first);  // The GPU has faulted, and reads no more.
    }
    throw;
  }
  pixels().finish_reading();
  for (const std::string& failure : {graph_log(stream()).failure, tuning_of(stream()).failure()}) {
    if (notice_ && !failure.empty() && told_.insert(failure).second) notice_(failure);
  }
}

void RunningModel::retry_in_tf32(const std::function<void()>& work) {
  try {
    return work();
  } catch (const NonFinite& error) {
    if (stream().precision() != Precision::fp16) throw;
    if (!widens_) fail<NonFinite>(error.what(), " If fp16 overflowed, use tf32, or set the option widen_on_overflow.");
  }
  widen(work);
}

// tf32 has the range of float32 and the digits of fp16. bf16 has the range too, but its results are visibly coarser.
void RunningModel::widen(const std::function<void()>& work) {
  const Stream narrow = stream();
  replay().clear();
  narrow.pool().trim();
  std::unique_ptr<Engine> other = start({&info_, model().parameters().state(), settings_}, narrow.device(),
                                        {.precision = usable_precision(Precision::tf32, narrow.device())});
  engine_.swap(other);
  try {
    work();
  } catch (...) {
    engine_.swap(other);  // The type was not to blame, or the wider one does not fit.
    throw;
  }
  other.reset();
  narrow.pool().trim();
  if (notice_)
    notice_(text("fp16 overflowed, so this frame and the later ones are computed in ", stream().precision(), "."));
}

Tensor RunningModel::on_stream(const Tensor& tensor) const {
  return !tensor.defined() || tensor.stream() == stream() ? tensor : tensor.copy_to(stream());
}

void RunningModel::warm_up(Size size, const std::function<void(const MutableImageView& frame)>& work) {
  require_frame_size("a frame", size);
  infer([&] {
    std::vector<float> blank(size_t{4} * size.width * size.height, 0.5F);
    const auto once = [&] {
      pixels().forget();
      work({.data = blank.data(), .size = size, .order = PixelOrder::rgba, .type = DType::float32});
    };
    const auto allocations = [&] {
      return stream().pool().usage().system_allocations + pixels().transfers().host().pool().usage().system_allocations;
    };
    const bool on_gpu = stream().device().is_cuda();
    const int64_t before = allocations();
    for (int round = 0; round < (on_gpu ? Replay::warmup_calls : 1); ++round) once();
    if (allocations() == before && engine_->prepared) return;
    engine_->prepared = true;
    pixels().forget();
    stream().pool().consolidate();
    if (on_gpu) pixels().transfers().host().pool().consolidate();
    once();  // The host supplies memory only once it is touched.
  });
}

void require_time(float time) {
  if (!(time >= 0 && time <= 1)) fail<UsageError>("the time must be from 0 to 1, not ", time);
}

}  // namespace kinet
