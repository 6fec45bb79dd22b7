#include <kinet/autograd/ops.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/interpolator.h>
#include <kinet/models/running_model.h>

namespace kinet {
namespace {

constexpr int finest_division = 16;

/// The frames around one gap, with three channels or with alpha as a fourth, and those that halving has made in it.
class Gap {
 public:
  Gap(const RunningModel& running, double scale, const ImageView& first, const ImageView& last)
      : network_(running.as<Ifrnet>()), replay_(running.replay), scale_(scale) {
    const bool alpha = has_alpha(first) || has_alpha(last);
    frames_.front() = read_pixels(first, running.stream, alpha);
    frames_.back() = read_pixels(last, running.stream, alpha);
  }

  Tensor once_at(float time) const { return between(frames_.front(), frames_.back(), time); }

  Tensor at(float time) {
    if (!encoded_)
      encoded_ = network_.encode_pair(frames_.front().channels(0, 3), frames_.back().channels(0, 3), scale_);
    return with_alpha(network_.decode(*encoded_, full({1}, time, encoded_->frames.stream())), frames_.front(),
                      frames_.back());
  }

  Tensor by_halving(float time) {
    const auto place = static_cast<int>(std::lround(time * finest_division));
    int low = 0;
    int high = finest_division;
    while (place != low && place != high) {
      const int middle = (low + high) / 2;
      if (!frames_.at(middle).defined())
        frames_.at(middle) = replay_.kept(between(frames_.at(low), frames_.at(high), 0.5F));
      (place < middle ? high : low) = middle;
    }
    return frames_.at(place);
  }

 private:
  Tensor between(const Tensor& first, const Tensor& last, float time) const {
    const auto made = replay_.run(0, {first.channels(0, 3), last.channels(0, 3), full({1}, time, first.stream())},
                                  [&](const Replay::Tensors& in) {
                                    const auto [frame, flow, mask] = network_.interpolate(in[0], in[1], in[2], scale_);
                                    return Replay::Tensors{frame, flow, mask};
                                  });
    return with_alpha({made[0], made[1], made[2]}, first, last);
  }

  // Alpha moves and blends as the colours do.
  static Tensor with_alpha(const Ifrnet::Prediction& made, const Tensor& first, const Tensor& last) {
    const auto& [frame, flow, mask] = made;
    if (first.size(3) == 3) return frame;
    const Tensor later = warp(last.channels(3, 4), flow.channels(2, 4));
    return concat({frame, multiply_add(mask, warp(first.channels(3, 4), flow.channels(0, 2)) - later, later)});
  }

  const Ifrnet& network_;
  Replay& replay_;
  double scale_;
  std::array<Tensor, finest_division + 1> frames_;
  std::optional<Ifrnet::Encoded> encoded_;
};

}  // namespace

struct Interpolator::State : RunningModel {
  double scale;
};

Interpolator::Interpolator(const Path& weights, const InterpolatorOptions& options)
    : Interpolator(read_weights(weights, options.model), options) {}

Interpolator::Interpolator(const Weights& weights, const InterpolatorOptions& options)
    : state_(std::make_unique<State>(State{{weights, TaskKind::interpolation, options}, options.scale})) {}

Interpolator::Interpolator(Interpolator&&) noexcept = default;
Interpolator& Interpolator::operator=(Interpolator&&) noexcept = default;
Interpolator::~Interpolator() = default;

const std::string& Interpolator::model_name() const { return state_->name; }
const ModelSettings& Interpolator::settings() const { return state_->settings; }
MemoryPool::Usage Interpolator::memory() const { return state_->stream.pool().usage(); }

void Interpolator::prepare(Size size) const {
  const float deepest = settings().at("times") == "middle" ? 1.0F / finest_division : 0.5F;
  state_->rehearse(size, [&](const MutableImageView& frame) { interpolate(frame, frame, deepest, frame); });
}

Image Interpolator::interpolate(const ImageView& first, const ImageView& last, float time) const {
  state_->require_pair(first, last);
  Image frame = image_for(first, last);
  interpolate(first, last, time, frame.view());
  return frame;
}

void Interpolator::interpolate(const ImageView& first, const ImageView& last, float time,
                               const MutableImageView& out) const {
  state_->require_pair(first, last);
  require_view("the output", out, first.size, state_->stream.device());
  require_time(time);
  infer([&] {
    Gap gap(*state_, state_->scale, first, last);
    write_pixels(settings().at("times") == "middle" ? gap.by_halving(time) : gap.once_at(time), out);
  });
}

void Interpolator::interpolate_all(const ImageView& first, const ImageView& last, const std::vector<float>& times,
                                   const std::function<void(Image frame)>& take) const {
  state_->require_pair(first, last);
  for (const float time : times) require_time(time);
  Gap gap = infer([&] { return Gap(*state_, state_->scale, first, last); });
  const bool direct = settings().at("times") == "any";
  for (const float time : times) {
    Image frame = image_for(first, last);
    infer([&] {
      write_pixels(!direct ? gap.by_halving(time) : times.size() > 1 ? gap.at(time) : gap.once_at(time), frame.view());
    });
    take(std::move(frame));
  }
}

}  // namespace kinet
