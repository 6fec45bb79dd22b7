#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/interpolation.h>
#include <kinet/inference/survey.h>
#include <kinet/kernels/compose.h>

#include <algorithm>

namespace kinet::interpolating {

Pair::Pair(Tensor from, Tensor to, int factor, bool in_fade, Surroundings in_video)
    : first(std::move(from)),
      last(std::move(to)),
      shrink(factor),
      fades(in_fade),
      small_first(shrunk(first, factor)),
      small_last(shrunk(last, factor)),
      around(std::move(in_video)) {}

Interpolation::Interpolation(const Weights& weights, const InterpolatorOptions& options)
    : RunningModel(weights, TaskKind::interpolation, options),
      scale_(options.choose_scale ? 1 : options.scale),
      chooses_scale_(options.choose_scale),
      keeps_still_(options.keep_still) {
  InterpolationModel::require_scale(scale_);
}

void Interpolation::require_room_for(Size size) {
  // For each pixel: three frames in float32, and what the network needs to enlarge its own result.
  const double share = chooses_scale_ ? 1.0 / least_shrink(size) : scale_;
  require_room(size, share * share, chooses_scale_ || scale_ == 1 ? 36 : 100);
}

std::vector<Made> Interpolation::predict(Work work, std::span<const Pair> pairs, Replay::Tensors inputs, float time,
                                         const Predict& run) {
  const bool needs_motion = std::any_of(pairs.begin(), pairs.end(), [&](const Pair& pair) { return composes(pair); });
  inputs.push_back(full({std::ssize(pairs)}, time, stream()));
  const int64_t kind = kind_at(work + (needs_motion ? with_motion : 0), size_of(pairs[0].small_first));
  const Replay::Tensors all = replay().run(kind, inputs, [&](const Replay::Tensors& in) -> Replay::Tensors {
    const auto [frame, flow, mask] = run(in);
    const Tensor witness = stream().precision() == Precision::fp16 ? sum(flow) : Tensor();
    if (!needs_motion) return {frame, witness};
    return {pitched(frame), witness, pitched(flow), pitched(mask)};
  });
  std::vector<Made> made;
  for (int64_t i = 0; i < std::ssize(pairs); ++i) {
    const auto own = [&](size_t part) { return all[part].slice(0, i, i + 1); };
    made.push_back({composes(pairs[i]) ? compose(pairs[i], {own(0), own(2), own(3)}, time) : own(0), all[1]});
  }
  return made;
}

Tensor Interpolation::compose(const Pair& pair, const InterpolationModel::Prediction& small, float time) {
  const Size size = size_of(pair.first);
  const Tensor bend =
      pair.around.defined() ? find_bend(*this, pair.around, size, small.flow, pair.shrink, time) : Tensor();
  const Op op("compose_frame", {pair.first, pair.last});
  Tensor frame = op.empty(pair.first.shape());
  const bool fades = pair.fades && keeps_still_;
  op.run(kernels::ComposeFrame{{read(pair.first), read(pair.last), read(small.flow), pair.shrink, time},
                               read(fades ? Tensor() : small.mask),
                               read(pair.shrink == 1 && !fades ? small.frame : Tensor()),
                               {read(bend), miniature_factor(size), pair.around.may_blur},
                               keeps_still_,
                               write(frame)});
  return frame;
}

Made Interpolation::between(const Pair& pair, float time) { return between_each({&pair, 1}, time)[0]; }

std::vector<Made> Interpolation::between_each(std::span<const Pair> pairs, float time) {
  const auto stacked = [&](Tensor Pair::*frame) {
    std::vector<Tensor> frames;
    for (const Pair& pair : pairs) frames.push_back(pair.*frame);
    return frames.size() == 1 ? frames[0] : concat(frames, 0);
  };
  return predict(whole, pairs, {stacked(&Pair::small_first), stacked(&Pair::small_last)}, time,
                 [&](const Replay::Tensors& in) { return network().interpolate(in[0], in[1], in[2], scale_); });
}

Replay::Tensors Interpolation::encode(const Pair& pair) {
  return replay().run(encoding, {pair.small_first, pair.small_last},
                      [&](const Replay::Tensors& in) { return network().encode_pair(in[0], in[1], scale_).maps; });
}

Made Interpolation::decode(const Pair& pair, Replay::Tensors encoded, float time) {
  return predict(decoding, {&pair, 1}, std::move(encoded), time, [&](const Replay::Tensors& in) {
    return network().decode({size_of(pair.small_first), scale_, {in.begin(), in.end() - 1}}, in.back());
  })[0];
}

Gap::Method Gap::method_for(KnownTimes known, size_t count) {
  return known != KnownTimes::any ? halving : count > 1 ? sharing : alone;
}

void Gap::make(Method method, float time, const std::function<void(const Made& frame)>& take) {
  running_.widening([&] {
    if (pair_.first.stream() != running_.stream()) {
      Surroundings around = pair_.around;
      for (Tensor* frame : {&around.before, &around.first, &around.last, &around.after}) *frame = running_.here(*frame);
      pair_ = Pair(running_.here(pair_.first), running_.here(pair_.last), pair_.shrink, pair_.fades, around);
      halves_ = {};
      encoded_.clear();
    }
    if (running_.keeps_still() && (time == 0 || time == 1)) return take({time == 0 ? pair_.first : pair_.last});
    take(method == alone     ? running_.between(pair_, time)
         : method == sharing ? running_.decode(pair_, encoded(), time)
                             : by_halving(time));
  });
}

// The application may have used the same instance since, for another pair.
const Replay::Tensors& Gap::encoded() {
  if (encoded_.empty() || encoded_[0].version() != version_) {
    encoded_ = running_.encode(pair_);
    version_ = encoded_[0].version();
  }
  return encoded_;
}

Made Gap::by_halving(float time) {
  const auto place = static_cast<int>(std::lround(time * finest_division));
  int low = 0;
  int high = finest_division;
  halves_.front() = {pair_.first};
  halves_.back() = {pair_.last};
  while (place != low && place != high) {
    const int middle = (low + high) / 2;
    if (!halves_.at(middle).image.defined())
      halves_.at(middle) =
          halfway(halves_.at(low), halves_.at(high), high - low == finest_division ? pair_.around : Surroundings());
    (place < middle ? high : low) = middle;
  }
  return halves_.at(place);
}

// A frame is only as sound as those that it was made from.
Made Gap::halfway(const Made& from, const Made& to, const Surroundings& around) {
  const auto [image, witness] = running_.between(Pair(from.image, to.image, pair_.shrink, pair_.fades, around), 0.5F);
  Tensor all = running_.replay().kept(witness);
  for (const Tensor& earlier : {from.witness, to.witness}) {
    if (earlier.defined()) all = all + earlier;
  }
  return {running_.replay().kept(image), all};
}

}  // namespace kinet::interpolating
