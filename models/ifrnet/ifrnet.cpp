#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/models/ifrnet/ifrnet.h>

#include <kinet/autograd/ops/image/frames.h>
#include <cmath>
#include <utility>

namespace kinet {
namespace ifrnet_parts {

class ResBlock {
 public:
  ResBlock(const Scope& scope, int width, int side)
      : conv1_(scope / "conv1", width, width),
        conv2_(scope / "conv2", side),
        conv3_(scope / "conv3", width, width),
        conv4_(scope / "conv4", side),
        conv5_(scope / "conv5", width, width, padded(3)),
        prelu_(make_prelu(scope / "prelu", width)) {}

  Tensor operator()(const Tensor& x) const {
    Cat y = conv2_(conv1_(x));
    y = conv3_(y);  // Rebinding frees each tensor as soon as it has been read.
    y = conv4_(y.parts[0]);
    return conv5_(y, {.residual = x, .activation = prelu_});
  }

 private:
  ConvPrelu conv1_;
  SideConv conv2_;
  ConvPrelu conv3_;
  SideConv conv4_;
  Conv2d conv5_;
  Activation prelu_;
};

}  // namespace ifrnet_parts

namespace {

// Both frames go through the encoder as one batch, the first frames ahead of the last.
Tensor of_frame(int frame, const Tensor& both) {
  const int64_t batch = both.size(0) / 2;
  return both.slice(0, frame * batch, (frame + 1) * batch);
}

// The places in `Encoded::maps` behind the encoder's four levels. The frames are padded, and without their mean.
constexpr int frames_map = 4;
constexpr int means_map = 5;

Tensor rescale(const Tensor& x, Size to, double factor, float gain = 1) {
  return factor == 1 ? x : resize(x, {.size = to, .scale = factor, .gain = gain});
}

// Decimal scales are not exact in binary: 0.8 * 60 must not count as more than 48.
int64_t round_up_exactly(double value) { return static_cast<int64_t>(std::ceil(value - 1e-6)); }

// The length at which motion is estimated.
int working_length(int64_t length, double scale) {
  const auto cells = static_cast<int64_t>(static_cast<double>(length) * scale + 1e-6) / Ifrnet::stride;
  return static_cast<int>(cells * Ifrnet::stride);
}

// What to add to `length` so that, scaled, it covers a whole number of the coarsest pixels.
int64_t shortfall(int64_t length, double scale) {
  const int64_t cells = std::max<int64_t>(round_up_exactly(static_cast<double>(length) * scale / Ifrnet::stride), 1);
  return round_up_exactly(static_cast<double>(cells * Ifrnet::stride) / scale) - length;
}

// As the authors pad for SNU-FILM: the edges are repeated, and an odd row or column goes last.
Padding padding_for(Size size, double scale) {
  const int64_t rows = shortfall(size.height, scale);
  const int64_t columns = shortfall(size.width, scale);
  return {rows / 2, rows - rows / 2, columns / 2, columns - columns / 2, Border::replicate};
}

}  // namespace

/// Doubles the size. Its output is the change to both flows, then the features of the new frame.
class Ifrnet::Decoder {
 public:
  Decoder(const Scope& scope, int in, int width, int side, int features)
      : in_(in),
        enter_(scope / "0", in, width),
        block_(scope / "1", width, side),
        enlarge_(scope / "2", width, 4 + features, {.kernel = 4, .stride = 2, .padding = 1}) {}

  Tensor operator()(Tensor x) const {
    x = enter_(x);
    x = block_(x);
    return enlarge_(x, {.type = DType::float32});
  }

  /// Each of its seven convolutions reads one row further.
  StripChain chain() const { return {.channels = in_, .reach = 7}; }

 private:
  int in_;
  ConvPrelu enter_;
  ifrnet_parts::ResBlock block_;
  ConvTranspose2d enlarge_;
};

Ifrnet::Ifrnet(const IfrnetConfig& config, const Stream& stream, std::optional<uint64_t> seed)
    : InterpolationModel(stream, seed) {
  const auto channels = [&](int level) { return config.channels.at(level - 1); };
  for (int level = 1; level <= 4; ++level) {
    const Scope scope = root() / "encoder" / text("pyramid", level);
    const bool first = level == 1;
    encoder_.emplace_back(scope / "0", first ? 3 : channels(level - 1), channels(level), 2,
                          first ? config.first_kernel : 3);
    encoder_.emplace_back(scope / "1", channels(level), channels(level));
  }
  for (int level = 4; level >= 1; --level) {
    const int width = (level == 4 ? 2 : 3) * channels(level);
    decoders_.emplace_back(root() / text("decoder", level) / "convblock", width + (level == 4 ? 1 : 4), width,
                           config.side_channels, level == 1 ? 4 : channels(level - 1));
  }
}

Ifrnet::~Ifrnet() = default;

std::vector<Tensor> Ifrnet::encode(const Tensor& frames, int levels) const {
  std::vector<Tensor> pyramid;
  for (size_t i = 0; std::ssize(pyramid) < levels; i += 2) {
    pyramid.push_back(encoder_[i + 1](encoder_[i](i == 0 ? to_activations(frames) : pyramid.back())));
  }
  return pyramid;
}

std::vector<Tensor> Ifrnet::features(const Tensor& first, const Tensor& last, double scale) const {
  const auto [frames, activations, means] = subtract_mean(first, last, padding_for(size_of(first), scale));
  const Size size = size_of(frames);
  const Size working{working_length(size.width, scale), working_length(size.height, scale)};
  std::vector<Tensor> maps = encode(scale == 1 ? activations : rescale(frames, working, scale), 4);
  maps.insert(maps.end(), {frames, means});
  return maps;
}

// Each decoder's input is released as soon as it has been read, unless training keeps it.
Ifrnet::Outputs Ifrnet::run_decoders(Encoded pair, const Tensor& time, int decoders, bool keeps_levels) const {
  const Tensor& coarsest = pair.maps[3];
  const int64_t batch = coarsest.size(0) / 2;
  if (time.shape() != Shape{batch}) fail("IFRNet needs [", batch, "] times, got ", time.shape());
  const Tensor when = expand(time.reshape({batch, 1, 1, 1}), of_frame(0, coarsest).shape().with_channels(1));

  Outputs outputs{.means = pair.maps[means_map]};
  Tensor out = decoders_[0](concat_activations({of_frame(0, coarsest), of_frame(1, coarsest), when}));
  Tensor flow = out.channels(0, 4);
  for (int level = 2; level >= 0; --level) {
    if (keeps_levels) outputs.levels.at(level) = {flow, out.channels(4, out.size(3))};
    if (3 - level == decoders) return outputs;
    Tensor features = std::exchange(out, {});
    Tensor& encoded = pair.maps[level];
    const Decoder& decoder = decoders_[3 - level];
    out = in_strips(flow, decoder.chain(), [&](const Strip& rows) {
      Tensor x = warp_and_concat(features.channels(4, features.size(3)), encoded, flow, rows);
      if (rows.is_last) features = encoded = {};
      return decoder(std::move(x));
    });
    flow = resize(flow, {.scale = 2, .gain = 2, .residual = out.channels(0, 4)});
  }

  const Tensor& frames = pair.maps[frames_map];
  const double back = 1 / pair.scale;
  flow = rescale(flow, size_of(frames), back, static_cast<float>(back));
  const Tensor mask = rescale(sigmoid(out.channels(4, 5)), size_of(frames), back);
  const Tensor residual = rescale(out.channels(5, 8), size_of(frames), back);
  const Tensor frame = warp_and_blend(frames, flow, mask, outputs.means, residual);

  const Padding padding = padding_for(pair.size, pair.scale);
  outputs.prediction = {unpad(frame, padding), unpad(flow, padding), unpad(mask, padding)};
  return outputs;
}

Ifrnet::Prediction Ifrnet::decode(Encoded pair, const Tensor& time) const {
  return run_decoders(std::move(pair), time, 4, false).prediction;
}

Ifrnet::Outputs Ifrnet::forward(const NamedTensors& batch, int decoders) const {
  for (const char* name : {"first", "middle", "last", "time"}) {
    if (!batch.contains(name)) fail("IFRNet's loss needs '", name, "' in its batch");
  }
  const Tensor& truth = batch.at("middle");
  if (truth.rank() != 4 || truth.size(1) % stride != 0 || truth.size(2) % stride != 0) {
    fail("IFRNet trains on crops whose sides are multiples of ", stride, ", got ", truth.shape());
  }
  return run_decoders(encode_pair(batch.at("first"), batch.at("last")), batch.at("time"), decoders, true);
}

Losses Ifrnet::loss(const NamedTensors& batch) const {
  const Outputs outputs = forward(batch);
  const Prediction& prediction = outputs.prediction;
  const std::array<Estimate, 3>& levels = outputs.levels;
  const Tensor& truth = batch.at("middle");

  NamedTensors terms;
  terms["charbonnier"] = charbonnier_loss(prediction.frame, truth);
  terms["census"] = census_loss(mean(prediction.frame, {3}), mean(truth, {3}), 3);

  // The decoders' features should have the local structure of the true frame's. Both sides get a gradient.
  const std::vector<Tensor> true_features = encode(truth - outputs.means, 3);
  const auto geometry = [&](int level) { return census_loss(levels.at(level).features, true_features[level], 1); };
  terms["geo"] = 0.01F * (geometry(0) + geometry(1) + geometry(2));

  Tensor total = terms["charbonnier"] + terms["census"] + terms["geo"];
  if (batch.contains("flow")) {
    const auto distillation = [&](int level) {
      const auto factor = static_cast<float>(2 << level);
      return distillation_loss(resize(levels.at(level).flow, {.scale = factor, .gain = factor}), batch.at("flow"),
                               prediction.flow, batch.contains("has_flow") ? batch.at("has_flow") : Tensor());
    };
    // The paper adds the means of the two flows, which is twice the mean over both.
    terms["dis"] = 0.02F * (distillation(0) + distillation(1) + distillation(2));
    total = total + terms["dis"];
  }
  return {total, terms};
}

}  // namespace kinet
