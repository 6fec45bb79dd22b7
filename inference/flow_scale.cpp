#include <kinet/autograd/ops.h>
#include <kinet/autograd/profiler.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/flow_scale.h>

#include <algorithm>

namespace kinet {
namespace {

// Lengths are in pixels.
struct FlowScaleConstants {
  static constexpr int least_long_side = 112;  // Of the smallest copies.
  static constexpr int least_short_side = 32;
  static constexpr float short_motion = 32;     // Any weights follow this.
  static constexpr float fast_share = 0.05F;    // Fewer pixels do not decide for the frame.
  static constexpr float contradiction = 0.2F;  // As a share of the motion.
  static constexpr float lost_share = 0.3F;     // A scale that is wrong for so many pixels is not used at all.
  static constexpr float most_error = 0.1F;     // A larger difference of colours is an occlusion, or simply wrong.
  // A larger scale finds a match of some kind for every pixel, so its error must be clearly less.
  static constexpr float clearly_less = 0.9F;
};

bool can_halve(Size size) {
  return std::max(size.width, size.height) >= 2 * FlowScaleConstants::least_long_side &&
         std::min(size.width, size.height) >= 2 * FlowScaleConstants::least_short_side;
}

Size scaled(Size size, double scale) {
  const auto length = [&](int side) { return std::max(static_cast<int>(std::ceil(side * scale - 1e-6)), 1); };
  return {length(size.width), length(size.height)};
}

Tensor resize_flow(const Tensor& flow, Size size) {
  const Size from = size_of(flow);
  const auto along = [&](int axis, int length, int old_length) {
    return resize(flow.channels(axis, axis + 1),
                  {.size = size, .gain = static_cast<float>(length) / static_cast<float>(old_length)});
  };
  return concat({along(0, size.width, from.width), along(1, size.height, from.height)});
}

// 1 where the flow is longer than this.
Tensor is_fast(const Tensor& flow, float length) { return sum(flow * flow, {3}) > length * length; }

// 1 where a smaller scale's `guide` finds a long motion that this flow contradicts.
Tensor is_disputed(const Tensor& flow, const Tensor& guide) {
  constexpr float share = FlowScaleConstants::contradiction;
  return is_fast(guide, FlowScaleConstants::short_motion) *
         (sum(pow(flow - guide, 2) - share * share * guide * guide, {3}) > 0);
}

// The share of the pixels that are `disputed`. Then, over those of them that stay in view, how badly the flow and the
// guide explain the frames.
Tensor judge(const Tensor& first, const Tensor& last, const Tensor& flow, const Tensor& guide, const Tensor& disputed) {
  const Tensor counted = disputed * warp_with_zeros(full(disputed.shape(), 1, guide.stream()), guide);
  const auto error = [&](const Tensor& of) {
    return mean(clamp(mean(abs(warp(last, of) - first), {3}), 0, FlowScaleConstants::most_error) * counted);
  };
  return stack({mean(disputed), error(flow), error(guide)});
}

}  // namespace

// Halving first keeps fine detail from aliasing.
Tensor scale_frames(Tensor frames, double scale) {
  if (scale == 1) return frames;
  const Size size = scaled(size_of(frames), scale);
  while (frames.size(2) > int64_t{2} * size.width) frames = resize(frames, {.size = scaled(size_of(frames), 0.5)});
  return resize(frames, {.size = size});
}

Tensor enlarged_flow(const Model& model, const Tensor& first, const Tensor& last, const Tensor& flow) {
  return refine_if_asked(model, first, last, resize_flow(flow, size_of(first)));
}

FlowModel::Prediction predict_flow(const Model& model, const Tensor& first, const Tensor& last,
                                   const Tensor& previous) {
  FlowModel::Prediction prediction = model.as_flow_model().predict(first, last, Phase::inference, previous);
  prediction.flows.back() = refine_if_asked(model, first, last, prediction.flows.back());
  return prediction;
}

FlowScaleChoice::FlowScaleChoice(RunningModel& running, const Tensor& first, const Tensor& last, bool chooses)
    : running_(running), pyramid_{{first, last}} {
  const auto slight = KernelHook::with_share(0);
  for (Size size = size_of(first); can_halve(size);) {
    size = scaled(size, 0.5);
    const auto [from, to] = pyramid_.back();
    pyramid_.emplace_back(resize(from, {.size = size}), resize(to, {.size = size}));
  }
  const bool has_choice = chooses && pyramid_.size() > 1;
  const float limit = std::ldexp(FlowScaleConstants::short_motion, 1 - static_cast<int>(pyramid_.size()));
  const auto look = [&](const Replay::Tensors& in) -> Replay::Tensors {
    const Tensor both = concat(in, 0);
    const Tensor levels = ContrastStretch::measure(thumbnails_of(both));
    if (!has_choice) return {levels};
    const Tensor shown = ContrastStretch::spread(both, levels);
    const Tensor flow = predict_flow(running.model(), shown.slice(0, 0, 1), shown.slice(0, 1, 2)).flows.back();
    return {concat({levels, mean(is_fast(flow, limit)).reshape({1})}, 0), flow};
  };
  const Replay::Tensors seen =
      running.replay().run(kind_at(first_kind, size_of(first)), {pyramid_.back().first, pyramid_.back().second}, look);
  const std::vector<float> numbers = on_host(seen[0]);
  levels_ = ContrastStretch::from(numbers.data());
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
    const auto hook = KernelHook::with_share(level == 0 ? 1 : 0);
    const Tensor first = levels_.spread(pyramid_[level].first);
    const Tensor last = levels_.spread(pyramid_[level].second);
    const auto estimate = [&](const Replay::Tensors& in) { return predict_flow(model, in[0], in[1]).flows; };
    const Tensor flow =
        level == 0 ? at_full_size()
                   : running_.replay().run(kind_at(first_kind + 1, size_of(first)), {first, last}, estimate)[0];
    const Tensor guide = resize_flow(best, size_of(first));
    const Tensor disputed = is_disputed(flow, guide);
    const std::vector<float> found = on_host(judge(first, last, flow, guide, disputed));
    const bool guide_wins =
        found[0] > FlowScaleConstants::fast_share && found[1] > FlowScaleConstants::clearly_less * found[2];
    if (guide_wins && found[0] > FlowScaleConstants::lost_share)
      return enlarged_flow(model, levels_.spread(pyramid_[0].first), levels_.spread(pyramid_[0].second), best);
    best = guide_wins ? where(disputed, guide, flow) : flow;
  }
  return best;
}

}  // namespace kinet
