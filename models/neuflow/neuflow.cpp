#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/core/base/error.h>
#include <kinet/models/neuflow/neuflow.h>
#include <kinet/models/neuflow/parts.h>

namespace kinet::neuflow::first_version {

constexpr int width = 90;
constexpr int token_width = width + 2;

class Block {
 public:
  Block(const Scope& scope, int in, Window window)
      : conv1_(make_conv(scope / "conv1", in, width, window, Bias::without, leak)),
        conv2_(make_conv(scope / "conv2", width, width, {}, Bias::without, leak)),
        norm_(scope / "norm", width, 1e-6F, false) {}

  Tensor operator()(const Cat& x, Phase phase) const {
    const Tensor t = conv1_(x);
    return norm_(t + conv2_(t), phase);
  }

 private:
  Conv2d conv1_, conv2_;
  BatchNorm norm_;
};

class Backbone {
 public:
  explicit Backbone(const Scope& scope)
      : eighths_{Block(scope / "block1_1", 3, {8, 8, 0}), Block(scope / "block1_2", 3, {8, 4, 2}),
                 Block(scope / "block1_3", 3, {8, 2, 3}), Block(scope / "block1_4", 3, {7, 1, 3})},
        join8_(scope / "block1_dd.conv_block", 4 * width, {1, 1, 0}),
        down_(scope / "block1_ds", width, {2, 2, 0}),
        sixteenth_(scope / "block2", 3, {7, 1, 3}),
        join16_(scope / "block2_dd.conv_block", 2 * width, {1, 1, 0}) {}

  /// Features at strides 8 and 16.
  std::array<Tensor, 2> operator()(const Tensor& image, Phase phase) const {
    const std::vector<Tensor> images = pyramid(image, 5);
    const auto leaky = [&](const Block& block, const Tensor& x) { return leaky_relu(block(x, phase), leak); };
    const Tensor at8 = join8_(cat({leaky(eighths_[0], images[0]), leaky(eighths_[1], images[1]),
                                   leaky(eighths_[2], images[2]), leaky(eighths_[3], images[3])}),
                              phase);
    const Tensor at16 = join16_(cat({leaky(down_, at8), leaky(sixteenth_, images[4])}), phase);
    return {placed(at8), placed(at16)};
  }

 private:
  static Tensor placed(const Tensor& x) {
    const auto step = [&](int axis) { return 1 / static_cast<float>(std::max<int64_t>(x.size(axis) - 1, 1)); };
    return with_positions(x, {step(1), step(2)}, {0, 0});
  }

  std::array<Block, 4> eighths_;
  Block join8_, down_, sixteenth_, join16_;
};

std::vector<Conv2d> make_refiner(const Scope& scope) {
  std::vector<Conv2d> chain{make_conv(scope / "conv1.conv", 49 + width + 2, 96, {}, Bias::with, leak)};
  for (int i = 0; i < 6; ++i)
    chain.push_back(make_conv(scope / "conv_layers" / std::to_string(i) / "conv", 96, 96, {}, Bias::with, leak));
  chain.push_back(make_conv(scope / "conv2.conv", 96, 64, {}, Bias::with, leak));
  chain.push_back(make_conv(scope / "conv3.conv", 64, 32, {}, Bias::with, leak));
  chain.push_back(make_conv(scope / "conv4", 32, 2, {}, Bias::with));
  return chain;
}

/// By ImageNet's means and deviations.
class Standardiser {
 public:
  explicit Standardiser(const Stream& stream)
      : scales_(Tensor::from(std::array{1 / 0.229F, 1 / 0.224F, 1 / 0.225F}, {3}, stream)),
        shifts_(Tensor::from(std::array{-0.485F / 0.229F, -0.456F / 0.224F, -0.406F / 0.225F}, {3}, stream)) {}

  Tensor operator()(const Frames& frames, const Padding& padding) const {
    return network_input(frames, {.gains = scales_, .offsets = shifts_, .padding = padding});
  }

 private:
  Tensor scales_, shifts_;
};

struct Layers {
  Layers(const Scope& root, const Stream& stream)
      : standardise(stream),
        backbone(root / "backbone"),
        cross(root / "cross_attn_s16", token_width),
        cross_norm(root / "cross_attn_s16.norm", token_width, 1e-6F),
        flow_query(root / "flow_attn_s16.q_proj", token_width, token_width),
        flow_key(root / "flow_attn_s16.k_proj", token_width, token_width),
        merge1(make_conv(root / "merge_s8.0", 2 * token_width, 2 * width, {}, Bias::without)),
        merge2(make_conv(root / "merge_s8.2", 2 * width, width, {}, Bias::without)),
        refiner(make_refiner(root / "refine_s8")),
        details(root / "conv_s8", 3, {8, 8, 0}),
        upsampler(root / "upsample_s1", width) {}

  Standardiser standardise;
  Backbone backbone;
  CrossAttention cross;
  LayerNorm cross_norm;
  Linear flow_query, flow_key;
  Conv2d merge1, merge2;
  std::vector<Conv2d> refiner;
  Block details;
  Upsampler upsampler;
};

}  // namespace kinet::neuflow::first_version

namespace kinet {

struct Neuflow::Layers : neuflow::first_version::Layers {
  using neuflow::first_version::Layers::Layers;
};

Neuflow::Neuflow(const Stream& stream, std::optional<uint64_t> seed)
    : FlowModel(stream, seed, neuflow_stride), layers_(std::make_unique<Layers>(root(), stream)) {}

Neuflow::~Neuflow() = default;

std::vector<Tensor> Neuflow::features(const Frames& frames, const Padding& padding, Phase phase) const {
  const Tensor image = layers_->standardise(frames, padding);
  const auto [at8, at16] = layers_->backbone(image, phase);
  return {image, at8, at16};
}

Neuflow::Outputs Neuflow::estimate(const Tensor& at8, const Tensor& at16, bool detaches) const {
  using neuflow::of_first, neuflow::of_last;
  const Layers& net = *layers_;
  const Tensor tokens = net.cross_norm(net.cross(at16));
  const Tensor matched =
      attention(net.flow_query(of_first(tokens)), net.flow_key(of_first(tokens)), neuflow::match(tokens));

  const Tensor merged =
      net.merge2(net.merge1(cat({at8, repeat_pixels(tokens, 2)}), {.activation = Activation::gelu()}));
  const Tensor start = repeat_pixels(2 * (detaches ? matched.detach() : matched), 2);
  const Tensor scores = correlate(of_first(merged), warp_with_zeros(of_last(merged), start), radius);
  Tensor x = net.refiner.front()(cat({scores, of_first(merged), start}));
  for (size_t i = 1; i + 1 < net.refiner.size(); ++i) x = net.refiner[i](x);
  return {tokens, matched, start, scores, net.refiner.back()(x, {.residual = start})};
}

Tensor Neuflow::upsample(const Tensor& flow, const Tensor& first_image, Phase phase) const {
  return layers_->upsampler(flow, layers_->details(first_image, phase));
}

FlowModel::Prediction Neuflow::decode(const Encoded& first, const Encoded& last, Phase phase,
                                      const Tensor& /*previous*/) const {
  const Padding& padding = first.padding;
  const Tensor& image = first.maps[0];
  const auto both = [&](int map) { return both_frames(first.maps[map], last.maps[map]); };
  const Tensor flow = estimate(both(1), both(2)).flow;

  Prediction prediction;
  if (phase == Phase::training)
    prediction.flows.push_back(
        unpad(resize(flow, {.size = size_of(image), .gain = 8, .align_corners = true}), padding));
  prediction.flows.push_back(unpad(upsample(flow, image, phase), padding));
  return prediction;
}

}  // namespace kinet
