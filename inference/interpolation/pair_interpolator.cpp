#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/interpolation/pair_interpolator.h>
#include <kinet/kernels/interpolation.h>

#include <algorithm>

namespace kinet {

InterpolationEngine::InterpolationEngine(const Weights& weights, const InterpolatorOptions& options)
    : RunningModel(weights, TaskKind::interpolation, options),
      scale_(options.choose_scale ? 1 : options.scale),
      max_scale_(options.max_scale),
      chooses_scale_(options.choose_scale),
      keeps_still_(options.keep_still) {
  InterpolationModel::require_scale(scale_);
  InterpolationModel::require_scale(max_scale_);
}

int InterpolationEngine::shrink_at_least(Size size) const {
  int factor = least_shrink(size);
  while (factor * max_scale_ < 1) factor *= 2;
  return factor;
}

void InterpolationEngine::require_room_for(Size size) {
  // For each pixel: three frames in float32, and what the network needs to enlarge its own result.
  const double share = chooses_scale_ ? 1.0 / shrink_at_least(size) : scale_;
  require_room(size, share * share, chooses_scale_ || scale_ == 1 ? 36 : 100);
}

Tensor InterpolationEngine::measure(const Tensor& first, const Tensor& last, Size size) {
  return replay().run(kind_at(analysis, size), {first, last}, [&](const Replay::Tensors& in) {
    return Replay::Tensors{PairAnalysis::measure(in[0], in[1], size, chooses_scale_ ? &network() : nullptr)};
  })[0];
}

PairAnalysis InterpolationEngine::analyse(const Tensor& statistics, Size size) {
  const Tensor on_host = pixels().transfers().download(statistics);
  pixels().transfers().wait();
  return analyse(static_cast<const float*>(on_host.read_bytes()), size);
}

PairAnalysis InterpolationEngine::analyse(const float* statistics, Size size) const {
  PairAnalysis found = PairAnalysis::from(statistics, size);
  if (chooses_scale_) found.shrink = std::max(found.shrink, shrink_at_least(size));
  if (!analyses()) found.levels = {};
  return found;
}

std::vector<FrameResult> InterpolationEngine::predict(ReplayKind kind, std::span<const PreparedPair> pairs,
                                                      Replay::Tensors inputs, float time, const Predict& run) {
  const bool needs_flow = std::any_of(pairs.begin(), pairs.end(), [&](const auto& pair) { return composes(pair); });
  inputs.push_back(full({std::ssize(pairs)}, time, stream()));
  const int64_t key = kind_at(kind + (needs_flow ? with_flow : 0), size_of(pairs[0].shown_first));
  const Replay::Tensors all = replay().run(key, inputs, [&](const Replay::Tensors& in) -> Replay::Tensors {
    const InterpolationModel::Prediction prediction = run(in);
    if (needs_flow) prediction.require_motion();
    const auto& [frame, flow, mask] = prediction;
    // The frame and the positions that it was sampled at are clamped, so an overflow shows only in the flow.
    const Tensor overflow_check =
        stream().precision() == Precision::fp16 ? sum(flow.defined() ? flow : frame) : Tensor();
    if (!needs_flow) return {frame, overflow_check};
    return {pitched(frame), overflow_check, pitched(flow), pitched(mask)};
  });
  std::vector<FrameResult> results;
  for (int64_t i = 0; i < std::ssize(pairs); ++i) {
    const auto own = [&](size_t part) { return all[part].slice(0, i, i + 1); };
    results.push_back({composes(pairs[i]) ? compose(pairs[i], {own(0), own(2), own(3)}, time) : own(0), all[1]});
  }
  return results;
}

Tensor InterpolationEngine::compose(const PreparedPair& pair, const InterpolationModel::Prediction& small, float time) {
  const Size size = size_of(pair.first);
  const int shrink = pair.analysis.shrink;
  const int cell = downscale_factor(size);
  const Tensor corrections = pair.neighbours.defined()
                                 ? estimate_cubic_motion(replay(), kind_at(cubic_motion, size), pair.neighbours, cell,
                                                         small.flow, shrink, time)
                                 : Tensor();
  // The network takes a change of light for an occlusion, so in a fade only its flow is used.
  const bool fades = keeps_still_ && pair.analysis.change.is_fade;
  const Op op("compose_frame", {pair.first, pair.last});
  Tensor frame = op.empty(pair.first.shape());
  const Tensor predicted = shrink == 1 && !fades ? small.frame : Tensor();
  const Stillness& still = pair.stillness;
  const Tensor regions = still.regions_for(pair.first, pair.last, small.flow, shrink);
  op.run(kernels::ComposeFrame{.pair = {read(pair.first), read(pair.last), read(small.flow), shrink, time},
                               .mask = read(fades ? Tensor() : small.mask),
                               .shown = {read(pair.shown_first), read(pair.shown_last), read(predicted)},
                               .gain = pair.analysis.levels.gain,
                               .corrections = {read(corrections), cell},
                               .still = {read(still.pixels), read(regions), still.shrink},
                               .out = write(frame)});
  return frame;
}

std::vector<FrameResult> InterpolationEngine::interpolate(std::span<const PreparedPair> pairs, float time) {
  const auto stacked = [&](Tensor PreparedPair::*frame) {
    std::vector<Tensor> frames;
    for (const PreparedPair& pair : pairs) frames.push_back(pair.*frame);
    return frames.size() == 1 ? frames[0] : concat(frames, 0);
  };
  return predict(whole, pairs, {stacked(&PreparedPair::shown_first), stacked(&PreparedPair::shown_last)}, time,
                 [&](const Replay::Tensors& in) { return network().interpolate(in[0], in[1], in[2], scale_); });
}

Replay::Tensors InterpolationEngine::encode(const PreparedPair& pair) {
  return replay().run(encoder, {pair.shown_first, pair.shown_last},
                      [&](const Replay::Tensors& in) { return network().encode_pair(in[0], in[1], scale_).maps; });
}

FrameResult InterpolationEngine::decode(const PreparedPair& pair, Replay::Tensors encoded, float time) {
  return predict(decoder, {&pair, 1}, std::move(encoded), time, [&](const Replay::Tensors& in) {
    return network().decode_pair({size_of(pair.shown_first), scale_, {in.begin(), in.end() - 1}}, in.back());
  })[0];
}

void PairInterpolator::make(float time, const std::function<void(const FrameResult& frame)>& take) {
  engine_.retry_in_tf32([&] {
    if (pair_.first.stream() != engine_.stream()) move_to_stream();
    take(frame_at(time));
  });
}

// The engine has a new stream after an overflow. What was computed before that is not used again.
void PairInterpolator::move_to_stream() {
  NeighbourFrames around = pair_.neighbours;
  for (Tensor* frame : {&around.before, &around.first, &around.last, &around.after}) *frame = engine_.on_stream(*frame);
  Stillness stillness = pair_.stillness;
  for (Tensor* map : {&stillness.pixels, &stillness.regions}) *map = engine_.on_stream(*map);
  pair_ = {engine_.on_stream(pair_.first), engine_.on_stream(pair_.last), pair_.analysis, around, stillness};
  divisions_ = {};
  encoded_.clear();
}

FrameResult PairInterpolator::frame_at(float time) {
  if (engine_.keeps_still() && (time == 0 || time == 1)) return {time == 0 ? pair_.first : pair_.last};
  if (method_ == direct) return engine_.interpolate({&pair_, 1}, time)[0];
  if (method_ == bisection) return bisect(time);
  // The application may have used the same engine for another pair since, which overwrites the encoder's results.
  if (encoded_.empty() || encoded_[0].version() != encoded_version_) {
    encoded_ = engine_.encode(pair_);
    encoded_version_ = encoded_[0].version();
  }
  return engine_.decode(pair_, encoded_, time);
}

FrameResult PairInterpolator::bisect(float time) {
  const auto place = static_cast<int>(std::lround(time * finest_division));
  int low = 0;
  int high = finest_division;
  divisions_.front() = {pair_.first};
  divisions_.back() = {pair_.last};
  while (place != low && place != high) {
    const int middle = (low + high) / 2;
    if (!divisions_.at(middle).image.defined()) {
      divisions_.at(middle) = middle_of(divisions_.at(low), divisions_.at(high),
                                        high - low == finest_division ? pair_.neighbours : NeighbourFrames());
    }
    if (place < middle) {
      high = middle;
    } else {
      low = middle;
    }
  }
  return divisions_.at(place);
}

// An overflow in either source frame spoils the new one, so their checks are added to its own.
FrameResult PairInterpolator::middle_of(const FrameResult& from, const FrameResult& to,
                                        const NeighbourFrames& neighbours) {
  const PreparedPair pair{from.image, to.image, pair_.analysis, neighbours, pair_.stillness};
  const FrameResult middle = engine_.interpolate({&pair, 1}, 0.5F)[0];
  Tensor overflow_check = engine_.replay().owned_copy(middle.overflow_check);
  for (const Tensor& earlier : {from.overflow_check, to.overflow_check}) {
    if (earlier.defined()) overflow_check = overflow_check + earlier;
  }
  return {engine_.replay().owned_copy(middle.image), overflow_check};
}

}  // namespace kinet
