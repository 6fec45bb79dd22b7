#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/models/config.h>
#include <kinet/models/neuflow/neuflow.h>
#include <kinet/models/neuflow/parts.h>

namespace kinet::neuflow::second_version {
namespace {

constexpr int context_width = 64;
constexpr int feature_width = 128;
constexpr int width = context_width + feature_width;
constexpr int state_width = 64;
constexpr int radius = 4;

class Block {
 public:
  Block(const Scope& scope, int in, int out, Window window)
      : first_(scope / "conv1", scope / "norm1", in, out, conv_options(window, Bias::without, leak)),
        second_(scope / "conv2", scope / "norm2", out, out, conv_options({}, Bias::without, leak)) {}

  Tensor operator()(const Cat& x, Phase phase, int calls = 1) const {
    return second_(first_(x, phase, {}, calls), phase, {}, calls);
  }

 private:
  ConvNorm first_, second_;
};

class Backbone {
 public:
  explicit Backbone(const Scope& scope)
      : half_(scope / "block_8_1", 3, 256, {8, 4, 2}),
        quarter_(scope / "block_8_2", 3, 128, {6, 2, 2}),
        join8_(scope / "block_cat_8", 384, width, {}),
        eighth_(scope / "block_16_1", 3, 128, {6, 2, 2}),
        down_(scope / "block_8_16", width, 128, {6, 2, 2}),
        join16_(scope / "block_cat_16", 256, width - 2, {}) {}

  /// Features at strides 8 and 16.
  std::array<Tensor, 2> operator()(const Tensor& image, Phase phase) const {
    const std::vector<Tensor> images = pyramid(image, 4);
    const Tensor at8 = join8_(cat({half_(images[1], phase), quarter_(images[2], phase)}), phase);
    const Tensor at16 = join16_(cat({eighth_(images[3], phase), down_(at8, phase)}), phase);
    const auto middle = [&](int axis) { return static_cast<float>(at16.size(axis)) / 2; };
    return {at8, with_positions(at16, {1, 1}, {-middle(1), -middle(2)})};
  }

 private:
  Block half_, quarter_, join8_, eighth_, down_, join16_;
};

/// Joins a map at stride 8 with one at stride 16.
class Merge {
 public:
  Merge(const Scope& scope, int channels)
      : conv1_(make_conv(scope / "0", 2 * channels, channels, {}, Bias::without)),
        conv2_(scope / "2", scope / "3", channels, channels, conv_options({}, Bias::without)) {}

  Tensor operator()(const Tensor& fine, const Tensor& coarse, Phase phase) const {
    return conv2_(conv1_(cat({fine, repeat_pixels(coarse, 2)}), {.activation = Activation::gelu()}), phase);
  }

 private:
  Conv2d conv1_;
  ConvNorm conv2_;
};

class Refiner {
 public:
  Refiner(const Scope& scope, int channels) {
    chain_.push_back(
        make_conv(scope / "conv1.conv", 81 + context_width + state_width + 3, 128, {}, Bias::without, leak));
    chain_.push_back(make_conv(scope / "conv2.conv", 128, channels, {}, Bias::without, leak));
    for (int i = 0; i < 5; ++i) {
      chain_.push_back(
          make_conv(scope / "conv_layers" / std::to_string(i) / "conv", channels, channels, {}, Bias::without, leak));
    }
    chain_.push_back(make_conv(scope / "conv3", channels, 2 + state_width, {}, Bias::with));
  }

  /// The flow after each iteration. Only the first lets gradient back into the flow that it was given.
  std::vector<Tensor> operator()(const Tensor& features, const Tensor& context, const Tensor& start, int iterations,
                                 CorrelationMode mode) const {
    const Correlation correlation(of_first(features), of_last(features), radius, mode);
    // The authors give the radius as a channel. It is zero-padded like the others, so it is no mere bias.
    const Tensor constant = full(start.shape().with_channels(1), radius, start.stream());
    Tensor state = zeros(start.shape().with_channels(state_width), start.stream());
    std::vector<Tensor> flows;
    while (std::ssize(flows) < iterations) {
      const Tensor flow = flows.empty() ? start : flows.back().detach();
      Tensor x = chain_.front()(cat({correlation(flow), context, state, flow, constant}));
      for (size_t i = 1; i + 1 < chain_.size(); ++i) x = chain_[i](x);
      x = chain_.back()(x, {.type = flow.dtype()});
      flows.push_back(flow + x.channels(0, 2));
      state = clamp(x.last_channels(state_width), -4, 4);
    }
    return flows;
  }

 private:
  std::vector<Conv2d> chain_;
};

Tensor resize_flow(const Tensor& flow, Size size) {
  if (size_of(flow) == size) return flow;
  const auto component = [&](int c, int to, int64_t from) {
    return resize(flow.channels(c, c + 1), {.size = size, .gain = static_cast<float>(to) / static_cast<float>(from)});
  };
  return concat({component(0, size.width, flow.size(2)), component(1, size.height, flow.size(1))});
}

class Neuflow2 final : public FlowModel {
 public:
  Neuflow2(const Stream& stream, std::optional<uint64_t> seed) : FlowModel(stream, seed, neuflow_stride) {}

 private:
  void read_config(const ModelSettings& settings) override {
    FlowModel::read_config(settings);
    config_ = {.resizes = setting_word(settings, "convention") == "ptlflow",
               .iterations = setting_number_if_any<int>(settings, "iters"),
               .coarse_iterations = setting_number_if_any<int>(settings, "coarse-iters"),
               .correlation = correlation_mode(settings)};
  }

  bool shares_statistics() const override { return true; }

  std::vector<Tensor> features(const Frames& frames, const Padding& padding, Phase phase) const override {
    const Size inner{static_cast<int>(padding.left + frames[0].size(2) + padding.right),
                     static_cast<int>(padding.top + frames[0].size(1) + padding.bottom)};
    const Tensor image = network_input(
        frames, config_.resizes ? InputFormat{.reversed = true, .size = inner} : InputFormat{.padding = padding});
    const auto [at8, at16] = backbone_(image, phase);
    return {image, at8, at16};
  }

  Prediction decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& /*previous*/) const override {
    const auto both = [&](int map) { return both_frames(first.maps[map], last.maps[map]); };
    Prediction prediction{estimate(first.maps[0], both(1), both(2), phase)};
    for (Tensor& flow : prediction.flows)
      flow = config_.resizes ? resize_flow(flow, first.size) : unpad(flow, first.padding);
    return prediction;
  }

  std::vector<Tensor> estimate(const Tensor& image, const Tensor& at8, const Tensor& at16, Phase phase) const {
    const bool training = phase == Phase::training;
    const auto context_of = [](const Tensor& map) { return relu(of_first(map).channels(0, context_width)); };
    const CorrelationMode mode = config_.correlation;

    const Tensor tokens = cross_norm_(cross_(at16), phase);
    const Tensor matched = tokens.last_channels(feature_width);
    const Tensor context = context_of(tokens);
    const std::vector<Tensor> coarse = refine16_(matched, context, neuflow::match(matched),
                                                 config_.coarse_iterations.value_or(training ? 4 : 1), mode);
    const std::vector<Tensor> fine = refine8_(
        merge_(at8.last_channels(feature_width), matched, phase), merge_context_(context_of(at8), context, phase),
        repeat_pixels(2 * coarse.back(), 2), config_.iterations.value_or(training ? 7 : 8), mode);

    // The authors compute these anew for each prediction, which moves the running statistics as often.
    const Tensor details = details_(image, phase, static_cast<int>(fine.size()));
    if (!training) return {upsampler_(fine.back(), details)};
    std::vector<Tensor> flows;
    flows.reserve(coarse.size() + fine.size());
    for (const Tensor& flow : coarse) flows.push_back(resize(flow, {.scale = 16, .gain = 16}));
    for (const Tensor& flow : fine) flows.push_back(upsampler_(flow, details));
    return flows;
  }

  Neuflow2Config config_;
  Backbone backbone_{root() / "backbone"};
  CrossAttention cross_{root() / "cross_attn_s16", width};
  BatchNorm cross_norm_{root() / "cross_attn_s16.norm", width};
  Refiner refine16_{root() / "refine_s16", 128};
  Merge merge_{root() / "merge_s8", feature_width};
  Merge merge_context_{root() / "context_merge_s8", context_width};
  Refiner refine8_{root() / "refine_s8", 96};
  Block details_{root() / "conv_s8", 3, 128, {8, 8, 0}};
  Upsampler upsampler_{root() / "upsample_s8", 128};
};

}  // namespace
}  // namespace kinet::neuflow::second_version

std::unique_ptr<kinet::FlowModel> kinet::make_neuflow2(const Stream& stream, std::optional<uint64_t> seed) {
  return std::make_unique<neuflow::second_version::Neuflow2>(stream, seed);
}
