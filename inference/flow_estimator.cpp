#include <kinet/autograd/ops.h>
#include <kinet/inference/flow_estimator.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/running_model.h>
#include <kinet/models/flow_model.h>

namespace kinet {
namespace {

FlowView view_of(FlowField& flow) { return {.data = flow.vectors.data(), .size = flow.size}; }

}  // namespace

struct FlowEstimator::State : RunningModel {
  bool warm_start;
  /// The sequence so far. A call that fails leaves it as it was.
  struct Past {
    Size size;
    Tensor coarse;
    FlowModel::Encoded frame;
    Tensor picture;  ///< That frame's pixels, if refinement needs them or it may have to be encoded again in tf32.
  } past;

  enum Work : uint8_t { pair, frame, maps };

  const FlowModel& network() const { return model().as_flow_model(); }

  FlowModel::Encoded encode(const Tensor& picture) {
    std::vector<Tensor> made = replay().run(frame, {on_stream(picture)},
                                            [&](const Replay::Tensors& in) { return network().encode(in[0]).maps; });
    for (Tensor& map : made) map = replay().owned_copy(map);
    return network().encoded(size_of(picture), made);
  }

  FlowModel::Prediction refined(FlowModel::Prediction prediction, const Tensor& first, const Tensor& last) const {
    prediction.flows.back() = refine_if_asked(model(), first, last, prediction.flows.back());
    return prediction;
  }

  using Predict = std::function<FlowModel::Prediction(const Replay::Tensors& inputs, const Tensor& previous)>;
  using Take = std::function<void(const Tensor& flow)>;

  /// Returns what the next pair can start from.
  Tensor advance(Size size, Work work, Replay::Tensors inputs, const Predict& predict, const Take& take) {
    const bool warm = size == past.size && past.coarse.defined();
    if (warm) inputs.push_back(on_stream(past.coarse));
    const auto made = replay().run(kind_at(work, size), inputs, [&](const Replay::Tensors& in) {
      const FlowModel::Prediction prediction = predict(in, warm ? in.back() : Tensor());
      return Replay::Tensors{prediction.flows.back(), warm_start ? prediction.coarse : Tensor()};
    });
    Tensor coarse = replay().owned_copy(made[1]);
    take(made[0]);
    return coarse;
  }

  void estimate(const Tensor& first, const Tensor& last, const Take& take) {
    const auto predict = [&](const Replay::Tensors& in, const Tensor& previous) {
      const Tensor from = in[0].channels(0, 3);
      const Tensor to = in[1].channels(0, 3);
      return refined(network().predict(from, to, Phase::inference, previous), from, to);
    };
    const Size size = size_of(first);
    retry_in_tf32([&] {
      const Tensor coarse = advance(size, pair, {on_stream(first), on_stream(last)}, predict, take);
      if (size != past.size) past = {size};
      past.coarse = coarse;
    });
  }

  void estimate(std::span<const ImagePair> pairs, std::span<const FlowView> outs) {
    require_room(pairs[0].first.size, 1, 24);
    std::vector<Tensor> firsts(pairs.size());
    std::vector<Tensor> lasts(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i)
      std::tie(firsts[i], lasts[i]) = pixels().read_pair(pairs[i].first, pairs[i].last);
    const bool alone = pairs.size() == 1;
    estimate(alone ? firsts[0] : concat(firsts, 0), alone ? lasts[0] : concat(lasts, 0), [&](const Tensor& flows) {
      for (int64_t i = 0; i < std::ssize(outs); ++i) pixels().write(flows.slice(0, i, i + 1), outs[i]);
    });
  }

  /// From the frame before to `picture`, which has been encoded as `last`.
  Tensor match(const Tensor& picture, const FlowModel::Encoded& last, const Take& take) {
    const bool refines = refines_flow(model());
    Replay::Tensors inputs = (past.frame.maps[0].stream() == stream() ? past.frame : encode(past.picture)).maps;
    inputs.insert(inputs.end(), last.maps.begin(), last.maps.end());
    if (refines) inputs.insert(inputs.end(), {on_stream(past.picture), on_stream(picture)});
    const auto predict = [&](const Replay::Tensors& in, const Tensor& previous) {
      const auto middle = in.begin() + std::ssize(last.maps);
      const auto pictures = middle + std::ssize(last.maps);
      const FlowModel::Prediction prediction = network().match({last.size, last.padding, {in.begin(), middle}},
                                                               {last.size, last.padding, {middle, pictures}}, previous);
      return refines ? refined(prediction, pictures[0], pictures[1]) : prediction;
    };
    return advance(last.size, maps, inputs, predict, take);
  }

  bool next(const Tensor& picture, const Take& take) {
    const Size size = size_of(picture);
    const bool continues = past.frame.size == size;
    retry_in_tf32([&] {
      FlowModel::Encoded encoded = encode(picture);
      const Tensor coarse = continues ? match(picture, encoded, take) : Tensor();
      past = {size, coarse, std::move(encoded), may_widen() || refines_flow(model()) ? picture : Tensor()};
    });
    return continues;
  }
};

FlowEstimator::FlowEstimator(const Path& weights, const FlowEstimatorOptions& options)
    : FlowEstimator(read_weights(weights, options.model), options) {}

FlowEstimator::FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options)
    : state_(std::make_unique<State>(State{{weights, TaskKind::flow, options}, options.warm_start})) {
  if (options.warm_start && !state().network().has_warm_start())
    fail<UsageError>(model_name(), " has no warm start. Leave it out, or use rpknet.");
}

FlowEstimator::FlowEstimator(FlowEstimator&&) noexcept = default;
FlowEstimator& FlowEstimator::operator=(FlowEstimator&&) noexcept = default;
FlowEstimator::~FlowEstimator() = default;

FlowEstimator::State& FlowEstimator::state() const { return unless_moved(state_, "FlowEstimator"); }
const std::string& FlowEstimator::model_name() const { return state().name(); }
const ModelSettings& FlowEstimator::settings() const { return state().settings(); }
MemoryPool::Usage FlowEstimator::memory() const { return state().stream().pool().usage(); }
Workload FlowEstimator::workload() const { return state().workload(); }
void FlowEstimator::reset() { state().past = {}; }

void FlowEstimator::prepare(Size size) {
  reset();
  state().warm_up(size, [&](const MutableImageView& frame) {
    for (int i = 0; i < (state().warm_start ? 3 : 2); ++i) next(frame);
    estimate(frame, frame);
    reset();
    if (!state().warm_start) return;
    estimate(frame, frame);  // A cold start is other work than a warm one.
    reset();
  });
}

FlowField FlowEstimator::estimate(const ImageView& first, const ImageView& last) {
  state().require_pair(first, last);
  FlowField flow = infer([&] { return FlowField(first.size); });
  estimate(first, last, view_of(flow));
  return flow;
}

void FlowEstimator::estimate(const ImageView& first, const ImageView& last, const FlowView& out) {
  state().require_pair(first, last);
  require_view("the output", out, first.size, state().stream().device());
  const ImagePair pair{first, last};
  state().call([&] { state().estimate({&pair, 1}, {&out, 1}); });
}

std::vector<FlowField> FlowEstimator::estimate_batch(std::span<const ImagePair> pairs) {
  state().require_pairs(pairs);
  std::vector<FlowField> flows(pairs.size());
  std::vector<FlowView> outs(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    flows[i] = infer([&] { return FlowField(pairs[i].first.size); });
    outs[i] = view_of(flows[i]);
  }
  estimate_batch(pairs, outs);
  return flows;
}

void FlowEstimator::estimate_batch(std::span<const ImagePair> pairs, std::span<const FlowView> outs) {
  state().require_batch(pairs, outs);
  for (size_t i = 0, count = 0; i < pairs.size(); i += count) {
    count = state().warm_start ? 1 : state().batch_size(pairs.subspan(i));
    state().call([&] { state().estimate(pairs.subspan(i, count), outs.subspan(i, count)); },
                 {i + count - 1, pairs.size()});
  }
}

std::optional<FlowField> FlowEstimator::next(const ImageView& frame) {
  require_input("the frame", frame, frame.size, state().stream().device());
  FlowField flow = infer([&] { return FlowField(frame.size); });
  return next(frame, view_of(flow)) ? std::optional(std::move(flow)) : std::nullopt;
}

bool FlowEstimator::next(const ImageView& frame, const FlowView& out) {
  require_input("the frame", frame, frame.size, state().stream().device());
  require_view("the output", out, frame.size, state().stream().device());
  state().require_room(frame.size, 1, 24);
  bool continues = false;
  state().call([&] {
    // A frame that ends a pair is checked by that pair's flow.
    PixelIo& pixels = state().pixels();
    continues = state().next(state().past.frame.size == frame.size ? pixels.read(frame) : pixels.read_to_keep(frame),
                             [&](const Tensor& flow) { state().pixels().write(flow, out); });
  });
  return continues;
}

Image FlowEstimator::carry(const ImageView& first, const ImageView& last, float time) {
  state().require_pair(first, last);
  require_time(time);
  state().require_room(first.size, 1, 24);
  Image picture = image_for(first, last);
  state().call([&] {
    const std::pair<Tensor, Tensor> frames = state().pixels().read_pair(first, last, has_alpha(picture));
    state().estimate(frames.first, frames.second, [&](const Tensor& flow) {
      const Tensor from = state().on_stream(frames.first);
      const Tensor to = state().on_stream(frames.second);
      const Tensor magnitude = abs(from - warp(to, flow)).channels(0, 3);
      const Tensor carried = splat(concat({from, full(from.shape().with_channels(1), 1, from.stream())}), time * flow,
                                   -20 * mean(magnitude, {3}), "soft-zeroeps");
      const Tensor faded = (1 - time) * from + time * to;
      const Tensor filled = multiply_add(1 - carried.last_channels(1), faded, carried.channels(0, from.size(3)));
      // Splatting skips a flow that is not finite, but NaN or infinity anywhere in it shows in its sum.
      state().pixels().write({filled, sum(flow)}, PixelLayout(picture.view()));
    });
  });
  return picture;
}

}  // namespace kinet
