#include <kinet/inference/interpolation/pair_interpolator.h>

namespace kinet {

struct Interpolator::State : InterpolationEngine {
  using InterpolationEngine::InterpolationEngine;

  std::pair<Tensor, Tensor> read(const ImageView& first, const ImageView& last) {
    require_room_for(first.size);
    // What is held still must come back with its own levels.
    return pixels().read_pair(first, last, has_alpha(first) || has_alpha(last), !keeps_still());
  }

  PreparedPair prepare(const ImageView& first, const ImageView& last) {
    const auto [from, to] = read(first, last);
    if (!analyses()) return {from, to};
    PairAnalysis found = analyse(measure(downscale(from), downscale(to), first.size), first.size);
    found.levels = found.levels.for_bits(PixelLayout(first).bits());
    return {from,
            to,
            found,
            {},
            keeps_still()
                ? Stillness::of({{}, Stillness::input(from), Stillness::input(to), {}}, first.size, found.levels)
                : Stillness()};
  }

  void write(PairInterpolator& pair, float time, const MutableImageView& out) {
    pair.make(time, [&](const FrameResult& frame) { pixels().write(frame, PixelLayout(out)); });
  }

  bool bisects() const { return network().known_times() == KnownTimes::middle; }

  void write_alone(const ImagePair& views, float time, const MutableImageView& out) {
    PairInterpolator pair(*this, prepare(views.first, views.last),
                          bisects() ? PairInterpolator::bisection : PairInterpolator::direct);
    write(pair, time, out);
  }

  /// Whether every pair takes one pass of the network, at the same scale.
  bool can_batch(float time) const { return !analyses() && time > 0 && time < 1 && (!bisects() || time == 0.5F); }

  void write_together(std::span<const ImagePair> views, float time, std::span<const MutableImageView> outs) {
    std::vector<std::pair<Tensor, Tensor>> frames;
    for (const ImagePair& pair : views) frames.push_back(read(pair.first, pair.last));
    retry_in_tf32([&] {
      std::vector<PreparedPair> pairs;
      pairs.reserve(frames.size());
      for (const auto& [from, to] : frames) pairs.push_back({on_stream(from), on_stream(to)});
      const std::vector<FrameResult> made = interpolate(pairs, time);
      for (size_t i = 0; i < made.size(); ++i) pixels().write(made[i], PixelLayout(outs[i]));
    });
  }
};

Interpolator::Interpolator(const Path& weights, const InterpolatorOptions& options)
    : Interpolator(read_weights(weights, options.model), options) {}

Interpolator::Interpolator(const Weights& weights, const InterpolatorOptions& options)
    : state_(std::make_unique<State>(weights, options)) {}

Interpolator::Interpolator(Interpolator&&) noexcept = default;
Interpolator& Interpolator::operator=(Interpolator&&) noexcept = default;
Interpolator::~Interpolator() = default;

Interpolator::State& Interpolator::state() const { return unless_moved(state_, "Interpolator"); }
const std::string& Interpolator::model_name() const { return state().name(); }
const ModelSettings& Interpolator::settings() const { return state().settings(); }
MemoryPool::Usage Interpolator::memory() const { return state().stream().pool().usage(); }
Workload Interpolator::workload() const { return state().workload(); }

void Interpolator::prepare(Size size) const {
  const float deepest = state().bisects() ? 1.0F / PairInterpolator::finest_division : 0.5F;
  state().warm_up(size, [&](const MutableImageView& frame) {
    interpolate(frame, frame, deepest, frame);
    if (!state().stream().device().is_cuda()) return;
    MutableImageView opaque = frame;  // Frames without alpha have a graph of their own.
    opaque.order = PixelOrder::rgb;
    interpolate(opaque, opaque, deepest, opaque);
  });
}

Image Interpolator::interpolate(const ImageView& first, const ImageView& last, float time) const {
  state().require_pair(first, last);
  Image frame = image_for(first, last);
  interpolate(first, last, time, frame.view());
  return frame;
}

void Interpolator::interpolate(const ImageView& first, const ImageView& last, float time,
                               const MutableImageView& out) const {
  state().require_pair(first, last);
  require_view("the output", out, first.size, state().stream().device());
  require_time(time);
  state().call([&] { state().write_alone({first, last}, time, out); });
}

std::vector<Image> Interpolator::interpolate_batch(std::span<const ImagePair> pairs, float time) const {
  state().require_pairs(pairs);
  std::vector<Image> frames(pairs.size());
  std::vector<MutableImageView> outs(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    frames[i] = image_for(pairs[i].first, pairs[i].last);
    outs[i] = frames[i].view();
  }
  interpolate_batch(pairs, time, outs);
  return frames;
}

void Interpolator::interpolate_batch(std::span<const ImagePair> pairs, float time,
                                     std::span<const MutableImageView> outs) const {
  state().require_batch(pairs, outs);
  require_time(time);
  for (size_t i = 0, count = 0; i < pairs.size(); i += count) {
    count = state().can_batch(time) ? state().batch_size(pairs.subspan(i)) : 1;
    const auto work = [&] {
      if (count == 1) return state().write_alone(pairs[i], time, outs[i]);
      state().write_together(pairs.subspan(i, count), time, outs.subspan(i, count));
    };
    state().call(work, {i + count - 1, pairs.size()});
  }
}

void Interpolator::interpolate_all(const ImageView& first, const ImageView& last, const std::vector<float>& times,
                                   const std::function<void(Image frame)>& take) const {
  state().require_pair(first, last);
  for (const float time : times) require_time(time);
  const auto method = PairInterpolator::method_for(state().network().known_times(), times.size());
  std::optional<PairInterpolator> pair;
  for (size_t i = 0; i < times.size(); ++i) {
    Image frame = image_for(first, last);
    const auto work = [&] {
      if (!pair) pair.emplace(state(), state().prepare(first, last), method);
      state().write(*pair, times[i], frame.view());
    };
    state().call(work, {i, times.size()});
    take(std::move(frame));
  }
}

}  // namespace kinet
