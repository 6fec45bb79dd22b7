#include <kinet/autograd/ops.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/flow_scale.h>

#include <algorithm>

namespace kinet {
namespace {

// Lengths are in pixels.
struct FlowScaleConstants {
  static constexpr int smallest_side = 72;  // The longer side of the smallest copies is at least this, and under twice.
  static constexpr float short_motion = 32;  // Any weights follow this.
  static constexpr float fast_share = 0.02F;
  static constexpr float most_error = 0.1F;  // A larger difference of colours is an occlusion, or simply wrong.
  static constexpr float lost = 1.1F;        // A network with so many times a smaller scale's error has lost its way.
  static constexpr float slight_error = 2e-4F;  // Over the whole frame. A few pixels do not decide for all.
};

Size scaled(Size size, double scale) {
  const auto length = [&](int side) { return std::max(static_cast<int>(std::ceil(side * scale - 1e-6)), 1); };
  return {length(size.width), length(size.height)};
}

// Halving first keeps fine detail from aliasing.
Tensor resize_frames(Tensor frames, Size size) {
  while (frames.size(2) > int64_t{2} * size.width) frames = resize(frames, {.size = scaled(size_of(frames), 0.5)});
  return resize(frames, {.size = size});
}

Tensor resize_flow(const Tensor& flow, Size size) {
  const Size from = size_of(flow);
  const auto along = [&](int axis, int length, int old_length) {
    return resize(flow.channels(axis, axis + 1),
                  {.size = size, .gain = static_cast<float>(length) / static_cast<float>(old_length)});
  };
  return concat({along(0, size.width, from.width), along(1, size.height, from.height)});
}

Tensor enlarged_flow(const Model& model, const Tensor& first, const Tensor& last, const Tensor& flow) {
  return refine_if_asked(model, first, last, resize_flow(flow, size_of(first)));
}

// 1 where the flow is longer than this.
Tensor is_fast(const Tensor& flow, float length) { return sum(flow * flow, {3}) > length * length; }

// How badly a flow and a smaller one each explain the frames, where the smaller one finds a long motion within them.
Tensor errors_of(const Tensor& first, const Tensor& last, const Tensor& fine, const Tensor& coarse) {
  const Tensor guide = resize_flow(coarse, size_of(first));
  const Tensor counted = warp_with_zeros(full(guide.shape().with_channels(1), 1, guide.stream()), guide) *
                         is_fast(guide, FlowScaleConstants::short_motion);
  const auto error = [&](const Tensor& flow) {
    return mean(clamp(mean(abs(warp(last, flow) - first), {3}), 0, FlowScaleConstants::most_error) * counted);
  };
  return stack({error(fine), error(guide)});
}

}  // namespace

FlowModel::Prediction predict_flow(const Model& model, const Tensor& first, const Tensor& last, double scale,
                                   const Tensor& previous) {
  const Size size = scaled(size_of(first), scale);
  const Tensor from = scale == 1 ? first : resize_frames(first, size);
  const Tensor to = scale == 1 ? last : resize_frames(last, size);
  FlowModel::Prediction prediction = model.as_flow_model().predict(from, to, Phase::inference, previous);
  Tensor& flow = prediction.flows.back();
  flow = refine_if_asked(model, from, to, flow);
  if (scale != 1) flow = enlarged_flow(model, first, last, flow);
  return prediction;
}

FlowScaleChoice::FlowScaleChoice(RunningModel& running, const Tensor& first, const Tensor& last, bool chooses)
    : running_(running), pyramid_{{first, last}} {
  for (Size size = size_of(first); std::max(size.width, size.height) >= 2 * FlowScaleConstants::smallest_side;) {
    size = scaled(size, 0.5);
    const auto [from, to] = pyramid_.back();
    pyramid_.emplace_back(resize(from, {.size = size}), resize(to, {.size = size}));
  }
  const bool has_choice = chooses && pyramid_.size() > 1;
  const float limit = std::ldexp(FlowScaleConstants::short_motion, 1 - static_cast<int>(pyramid_.size()));
  const auto look = [&](const Replay::Tensors& in) -> Replay::Tensors {
    const Tensor levels = Levels::measure(thumbnails_of(in[0], in[1]));
    if (!has_choice) return {levels};
    const Tensor flow =
        predict_flow(running.model(), Levels::spread(in[0], levels), Levels::spread(in[1], levels)).flows.back();
    return {concat({levels, mean(is_fast(flow, limit)).reshape({1})}, 0), flow};
  };
  const Replay::Tensors seen =
      running.replay().run(kind_at(first_kind, size_of(first)), {pyramid_.back().first, pyramid_.back().second}, look);
  const std::vector<float> numbers = on_host(seen[0]);
  if (getenv("DBG")) fprintf(stderr, "share %g\n", numbers.back());
  levels_ = Levels::from(numbers.data());
  if (has_choice && numbers.back() > FlowScaleConstants::fast_share) coarsest_ = seen[1];
  if (!coarsest_.defined()) pyramid_.clear();
}

std::vector<float> FlowScaleChoice::on_host(const Tensor& numbers) {
  const Tensor copy = running_.pixels().transfers().download(numbers);
  running_.pixels().transfers().wait();
  const auto* start = static_cast<const float*>(copy.read_bytes());
  return {start, start + numbers.numel()};
}

Tensor FlowScaleChoice::choose(const std::function<Tensor()>& at_full_size) {
  if (!coarsest_.defined()) return at_full_size();
  const Model& model = running_.model();
  Tensor best = coarsest_;
  for (int64_t level = std::ssize(pyramid_) - 2; level >= 0; --level) {
    const Tensor first = levels_.spread(pyramid_[level].first);
    const Tensor last = levels_.spread(pyramid_[level].second);
    const auto estimate = [&](const Replay::Tensors& in) { return predict_flow(model, in[0], in[1]).flows; };
    const Tensor flow =
        level == 0 ? at_full_size()
                   : running_.replay().run(kind_at(first_kind + 1, size_of(first)), {first, last}, estimate)[0];
    const std::vector<float> errors = on_host(errors_of(first, last, flow, best));
    if (getenv("DBG")) fprintf(stderr, "level %ld %g %g\n", level, errors[0], errors[1]);
    if (errors[0] > FlowScaleConstants::lost * errors[1] + FlowScaleConstants::slight_error) break;
    if (level == 0) return flow;
    best = flow;
  }
  return enlarged_flow(model, levels_.spread(pyramid_[0].first), levels_.spread(pyramid_[0].second), best);
}

}  // namespace kinet
