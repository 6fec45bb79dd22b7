#include <kinet/autograd/ops.h>
#include <kinet/inference/flow_estimator.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/flow_scale.h>
#include <kinet/models/interpolation_model.h>

namespace kinet {
namespace {

FlowView view_of(FlowField& flow) { return {.data = flow.vectors.data(), .size = flow.size}; }

}  // namespace

struct FlowEstimator::State : RunningModel {
  bool warm_start;
  double scale;  ///< If it is chosen for each pair, this is the largest.
  bool chooses_scale;
  /// The sequence so far. A call that fails leaves it as it was.
  struct Past {
    Size size;
    Tensor coarse;
    Tensor picture;            ///< The last frame that `next` was given.
    FlowModel::Encoded frame;  ///< That frame, if the network has seen it at `scale` with its own levels.
  } past;

  enum Work : uint8_t { pair, frame, maps, enlargement };
  using Take = std::function<void(const Tensor& flow)>;

  const FlowModel& network() const { return model().as_flow_model(); }
  /// Otherwise the network sees the frames as its authors' code shows them.
  bool adapts() const { return chooses_scale || scale != 1; }
  Tensor colours_of(const Tensor& picture) const {
    return adapts() ? shrink_frame(on_stream(picture), 1) : on_stream(picture).channels(0, 3);
  }
  void require_room_for(Size size) { require_room(size, scale * scale, 24); }

  FlowModel::Encoded encode(const Tensor& picture) {
    std::vector<Tensor> made =
        replay().run(frame, {picture}, [&](const Replay::Tensors& in) { return network().encode(in[0]).maps; });
    for (Tensor& map : made) map = replay().owned_copy(map);
    return network().encoded(size_of(picture), made);
  }

  using Predict = std::function<FlowModel::Prediction(const Replay::Tensors& inputs, const Tensor& previous)>;

  /// Returns the flow, and leaves in `now` what the next pair can start from.
  Tensor advance(Past& now, Work work, Replay::Tensors inputs, const Predict& predict) {
    const bool warm = now.size == past.size && past.coarse.defined();
    if (warm) inputs.push_back(on_stream(past.coarse));
    const auto made = replay().run(kind_at(work, now.size), inputs, [&](const Replay::Tensors& in) {
      const FlowModel::Prediction prediction = predict(in, warm ? in.back() : Tensor());
      return Replay::Tensors{prediction.flows.back(), warm_start ? prediction.coarse : Tensor()};
    });
    now.coarse = replay().owned_copy(made[1]);
    return made[0];
  }

  Tensor predict_pair(Past& now, const Tensor& first, const Tensor& last) {
    return advance(now, pair, {first, last}, [&](const Replay::Tensors& in, const Tensor& previous) {
      return predict_flow(model(), in[0], in[1], previous);
    });
  }

  /// From the frame before, whose encoding is used again, to the one after it.
  Tensor match(Past& now, const Tensor& first, const Tensor& last) {
    const bool refines = refines_flow(model());
    const bool is_encoded = !past.frame.maps.empty() && past.frame.maps[0].stream() == stream();
    Replay::Tensors inputs = (is_encoded ? past.frame : encode(first)).maps;
    const FlowModel::Encoded& later = now.frame = encode(last);
    inputs.insert(inputs.end(), later.maps.begin(), later.maps.end());
    if (refines) inputs.insert(inputs.end(), {first, last});
    return advance(now, maps, inputs, [&](const Replay::Tensors& in, const Tensor& previous) {
      const auto middle = in.begin() + std::ssize(later.maps);
      const auto pictures = middle + std::ssize(later.maps);
      FlowModel::Prediction prediction = network().match({later.size, later.padding, {in.begin(), middle}},
                                                         {later.size, later.padding, {middle, pictures}}, previous);
      if (refines)
        prediction.flows.back() = refine_if_asked(model(), pictures[0], pictures[1], prediction.flows.back());
      return prediction;
    });
  }

  /// `now` has a picture if the pair goes on from the sequence's last frame.
  Tensor flow_between(Past& now, const Tensor& first, const Tensor& last) {
    const Tensor from = colours_of(first);
    const Tensor to = colours_of(last);
    const Tensor shown_from = scale_frames(from, scale);
    const Tensor shown_to = scale_frames(to, scale);
    const auto own = [&](const ContrastStretch& levels) {
      if (now.picture.defined() && levels.gain == 1) return match(now, shown_from, shown_to);
      return predict_pair(now, levels.spread(shown_from), levels.spread(shown_to));
    };
    if (!adapts()) return own({});
    FlowScaleChoice choice(*this, shown_from, shown_to, chooses_scale);
    const ContrastStretch& levels = choice.levels();
    Tensor flow = choice.choose([&] { return own(levels); });
    if (scale == 1) return flow;
    return replay().run(enlargement, {levels.spread(from), levels.spread(to), flow}, [&](const Replay::Tensors& in) {
      return Replay::Tensors{enlarged_flow(model(), in[0], in[1], in[2])};
    })[0];
  }

  void estimate(const Tensor& first, const Tensor& last, const Take& take) {
    retry_in_tf32([&] {
      Past now{size_of(first)};
      take(flow_between(now, first, last));
      if (now.size != past.size) past = {now.size};
      past.coarse = now.coarse;
    });
  }

  void estimate(std::span<const ImagePair> pairs, std::span<const FlowView> outs) {
    require_room_for(pairs[0].first.size);
    std::vector<Tensor> firsts(pairs.size());
    std::vector<Tensor> lasts(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i) {
      const auto& [first, last] = pairs[i];
      std::tie(firsts[i], lasts[i]) =
          pixels().read_pair(first, last, adapts() && (has_alpha(first) || has_alpha(last)));
    }
    const bool alone = pairs.size() == 1;
    estimate(alone ? firsts[0] : concat(firsts, 0), alone ? lasts[0] : concat(lasts, 0), [&](const Tensor& flows) {
      for (int64_t i = 0; i < std::ssize(outs); ++i) pixels().write(flows.slice(0, i, i + 1), outs[i]);
    });
  }

  bool continues(Size size) const { return past.picture.defined() && past.size == size; }

  void next(const Tensor& picture, const Take& take) {
    retry_in_tf32([&] {
      Past now{.size = size_of(picture), .picture = picture};
      if (continues(now.size)) {
        take(flow_between(now, past.picture, picture));
      } else if (!adapts()) {
        now.frame = encode(colours_of(picture));
      }
      past = std::move(now);
    });
  }
};

FlowEstimator::FlowEstimator(const Path& weights, const FlowEstimatorOptions& options)
    : FlowEstimator(read_weights(weights, options.model), options) {}

FlowEstimator::FlowEstimator(const Weights& weights, const FlowEstimatorOptions& options)
    : state_(std::make_unique<State>(State{{weights, TaskKind::flow, options},
                                           options.warm_start,
                                           options.choose_scale ? options.max_scale : options.scale,
                                           options.choose_scale})) {
  InterpolationModel::require_scale(state().scale);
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
    count = state().warm_start || state().adapts() ? 1 : state().batch_size(pairs.subspan(i));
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
  state().require_room_for(frame.size);
  const bool continues = state().continues(frame.size);
  const bool alpha = state().adapts() && has_alpha(frame);
  state().call([&] {
    // A frame that ends a pair is checked by that pair's flow.
    PixelIo& pixels = state().pixels();
    state().next(continues ? pixels.read(frame, alpha) : pixels.read_to_keep(frame, alpha),
                 [&](const Tensor& flow) { state().pixels().write(flow, out); });
  });
  return continues;
}

Image FlowEstimator::carry(const ImageView& first, const ImageView& last, float time) {
  state().require_pair(first, last);
  require_time(time);
  state().require_room_for(first.size);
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
