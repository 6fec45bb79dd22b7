#include <kinet/autograd/ops.h>
#include <kinet/models/flow_estimator.h>
#include <kinet/models/flow_model.h>
#include <kinet/models/running_model.h>

namespace kinet {
namespace {

FlowView view_of(FlowField& flow) { return {.data = flow.vectors.data(), .size = flow.size}; }

}  // namespace

struct FlowEstimator::State : RunningModel {
  bool warm_start;
  /// The sequence so far. A call that fails leaves it as it was.
  struct Past {
    Size size;
    FlowModel::Encoded frame;
    Tensor coarse;
  } past;

  enum Work : uint8_t { pair, frame, maps };

  FlowModel::Encoded encode(const Tensor& picture) const {
    std::vector<Tensor> made =
        replay.run(frame, {picture}, [&](const Replay::Tensors& in) { return as<FlowModel>().encode(in[0]).maps; });
    for (Tensor& map : made) map = replay.kept(map);
    return as<FlowModel>().encoded(size_of(picture), made);
  }

  using Predict = std::function<FlowModel::Prediction(const Replay::Tensors& inputs, const Tensor& previous)>;
  using Take = std::function<void(const Tensor& flow)>;

  // A warm start is computed on the host, so it cannot be replayed.
  void advance(Size size, int kind, const Replay::Tensors& inputs, const Predict& predict, const Take& take) {
    const bool continues = size == past.size;
    Tensor coarse;
    if (warm_start) {
      const FlowModel::Prediction prediction = predict(inputs, continues ? past.coarse : Tensor());
      take(prediction.flows.back());
      coarse = prediction.coarse;
    } else {
      take(replay.run(kind, inputs, [&](const Replay::Tensors& in) { return predict(in, {}).flows; }).back());
    }
    past = {size, continues ? past.frame : FlowModel::Encoded(), coarse};
  }

  void estimate(const Tensor& first, const Tensor& last, const Take& take) {
    advance(
        size_of(first), pair, {first, last},
        [&](const Replay::Tensors& in, const Tensor& previous) {
          return as<FlowModel>().predict(in[0], in[1], Phase::inference, previous);
        },
        take);
  }

  void match(const FlowModel::Encoded& last, const Take& take) {
    std::vector<Tensor> both = past.frame.maps;
    both.insert(both.end(), last.maps.begin(), last.maps.end());
    const auto predict = [&](const Replay::Tensors& in, const Tensor& previous) {
      const auto middle = in.begin() + std::ssize(in) / 2;
      return as<FlowModel>().match({last.size, last.padding, {in.begin(), middle}},
                                   {last.size, last.padding, {middle, in.end()}}, previous);
    };
    // Frames of several sizes give maps of one, but not the same flow.
    advance(last.size, maps + last.size.height % 64 * 64 + last.size.width % 64, both, predict, take);
  }
};

FlowEstimator::FlowEstimator(const Path& weights, const FlowEstimatorOptions& options)
    : FlowEstimator(read_weights(weights, options.model), options) {}

FlowEstimator::FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options)
    : state_(std::make_unique<State>(State{{weights, TaskKind::flow, options}, options.warm_start})) {
  if (options.warm_start && model_name() != "rpknet")
    fail<UsageError>(model_name(), " has no warm start. Leave it out, or use rpknet.");
}

FlowEstimator::FlowEstimator(FlowEstimator&&) noexcept = default;
FlowEstimator& FlowEstimator::operator=(FlowEstimator&&) noexcept = default;
FlowEstimator::~FlowEstimator() = default;

const std::string& FlowEstimator::model_name() const { return state_->name; }
const ModelSettings& FlowEstimator::settings() const { return state_->settings; }
MemoryPool::Usage FlowEstimator::memory() const { return state_->stream.pool().usage(); }
void FlowEstimator::reset() { state_->past = {}; }

void FlowEstimator::prepare(Size size) {
  reset();
  state_->rehearse(size, [&](const MutableImageView& frame) {
    next(frame);
    next(frame);
    estimate(frame, frame);
    reset();
  });
}

FlowField FlowEstimator::estimate(const ImageView& first, const ImageView& last) {
  state_->require_pair(first, last);
  FlowField flow = infer([&] { return FlowField(first.size); });
  estimate(first, last, view_of(flow));
  return flow;
}

void FlowEstimator::estimate(const ImageView& first, const ImageView& last, const FlowView& out) {
  state_->require_pair(first, last);
  require_view("the output", out, first.size, state_->stream.device());
  infer([&] {
    state_->estimate(read_pixels(first, state_->stream), read_pixels(last, state_->stream),
                     [&](const Tensor& flow) { write_pixels(flow, out); });
  });
}

std::optional<FlowField> FlowEstimator::next(const ImageView& frame) {
  require_view("the frame", frame, frame.size, state_->stream.device());
  FlowField flow = infer([&] { return FlowField(frame.size); });
  return next(frame, view_of(flow)) ? std::optional(std::move(flow)) : std::nullopt;
}

bool FlowEstimator::next(const ImageView& frame, const FlowView& out) {
  require_view("the frame", frame, frame.size, state_->stream.device());
  require_view("the output", out, frame.size, state_->stream.device());
  return infer([&] {
    State::Past& past = state_->past;
    FlowModel::Encoded encoded = state_->encode(read_pixels(frame, state_->stream));
    const bool continues = past.frame.size == frame.size;
    if (continues) state_->match(encoded, [&](const Tensor& flow) { write_pixels(flow, out); });
    past = {frame.size, std::move(encoded), continues ? past.coarse : Tensor()};
    return continues;
  });
}

Image FlowEstimator::carry(const ImageView& first, const ImageView& last, float time) {
  state_->require_pair(first, last);
  require_time(time);
  Image picture = image_for(first, last);
  infer([&] {
    const bool alpha = has_alpha(picture);
    const Tensor from = read_pixels(first, state_->stream, alpha);
    const Tensor to = read_pixels(last, state_->stream, alpha);
    state_->estimate(from.channels(0, 3), to.channels(0, 3), [&](const Tensor& flow) {
      if (!all_finite(flow)) fail<NonFinite>("the flow holds NaN or infinity. Check the weights.");
      const Tensor magnitude = leaky_relu(from - warp(to, flow), -1).channels(0, 3);
      const Tensor carried = splat(concat({from, full(from.shape().with_channels(1), 1, from.stream())}), time * flow,
                                   -20 * mean(magnitude, {3}), "soft-zeroeps");
      const Tensor faded = (1 - time) * from + time * to;
      write_pixels(multiply_add(1 - carried.last_channels(1), faded, carried.channels(0, from.size(3))),
                   picture.view());
    });
  });
  return picture;
}

}  // namespace kinet
