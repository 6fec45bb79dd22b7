#include <kinet/autograd/ops.h>
#include <kinet/core/base/option.h>
#include <kinet/models/config.h>
#include <kinet/models/interpolation_model.h>

#include <algorithm>
#include <cmath>

namespace kinet {

InterpolationModel::Encoded InterpolationModel::encode_pair(const Tensor& first, const Tensor& last,
                                                            double scale) const {
  if (first.rank() != 4 || first.size(3) != 3 || first.numel() == 0 || last.shape() != first.shape())
    fail("interpolation needs two [N, H, W, 3] frames of one size, got ", first.shape(), " and ", last.shape());
  require_scale(scale);
  return {size_of(first), scale, features(first, last, scale)};
}

InterpolationModel::Prediction InterpolationModel::decode_pair(Encoded pair, const Tensor& time) const {
  const Shape shape{time.numel(), pair.size.height, pair.size.width, 3};
  const auto [frame, flow, mask] = decode(std::move(pair), time);
  return {checked("frame", frame, shape), flow.defined() ? checked("flow", flow, shape.with_channels(4)) : flow,
          mask.defined() ? checked("mask", mask, shape.with_channels(1)) : mask};
}

void InterpolationModel::Prediction::require_motion() const {
  if (flow.defined() && mask.defined()) return;
  fail<UsageError>(
      "the network gives no flow or no mask, which alpha and the steps around the network need. Return both "
      "from decode(), or switch those steps off with ",
      option_or("plain", "the options"), ".");
}

void InterpolationModel::require_scale(double scale) {
  if (!(scale >= 1.0 / 64 && scale <= 4)) fail<UsageError>("the scale must be from 1/64 to 4, not ", scale);
}

// A pattern of waves moves along a diagonal. Weights have learned a time if their frame is much nearer to the true one
// than to those a quarter of the way earlier and later.
KnownTimes InterpolationModel::measure_times() const {
  constexpr int side = 64;
  constexpr float distance = 8;
  const NoGrad unrecorded;
  const auto frame_at = [&](float time) {
    std::vector<float> values;
    for (int i = 0; i < side * side * 3; ++i) {
      const int row = i / 3 / side;
      const float x = static_cast<float>(i / 3 % side) - distance * time;
      const float y = static_cast<float>(row) - distance * time / 2;
      const auto colour = static_cast<float>(i % 3);
      values.push_back(0.5F + 0.2F * std::sin(0.13F * x + 0.05F * y + colour) +
                       0.15F * std::sin(0.21F * y - 0.07F * x + 2 * colour) +
                       0.1F * std::sin(0.47F * x + 0.11F * y) * std::sin(0.39F * y - 0.17F * x));
    }
    return Tensor::from(values, {1, side, side, 3}, parameters().stream());
  };
  const auto error = [&](const Tensor& frame, float time) {
    const Padding border{side / 8, side / 8, side / 8, side / 8};
    return l1_loss(unpad(frame, border), unpad(frame_at(time), border)).item();
  };
  const Encoded pair = encode_pair(frame_at(0), frame_at(1));
  const auto has_learned = [&](float time) {
    const Tensor made = decode_pair(pair, full({1}, time, parameters().stream())).frame;
    return 2 * error(made, time) < std::min(error(made, time - 0.25F), error(made, time + 0.25F));
  };
  if (!has_learned(0.5F)) return KnownTimes::unknown;
  return has_learned(0.25F) && has_learned(0.75F) ? KnownTimes::any : KnownTimes::middle;
}

void InterpolationModel::read_config(const ModelSettings& settings) {
  const std::string& times = setting_word(settings, "times");
  known_times_ = times == "any" ? KnownTimes::any : times == "middle" ? KnownTimes::middle : KnownTimes::unknown;
}

}  // namespace kinet
