#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/layers/slk.h>
#include <kinet/models/config.h>
#include <kinet/models/rpknet/rpknet.h>

#include <kinet/autograd/ops/image/frames.h>
#include <cmath>

namespace kinet {
namespace {

constexpr int levels = 3;
constexpr float rectified = 0;  // The leak of a ReLU.
constexpr ConvOptions halving{.kernel = 3, .stride = 2, .padding = 1};

// Every resize aligns the corners, yet values scale by the plain ratio of the sizes.
Tensor enlarge(const Tensor& x, int factor, float gain = 1) {
  return resize(x, {.size = size_of(x, factor), .gain = gain, .align_corners = true});
}

}  // namespace

namespace rpknet {

/// It runs at the width of its state.
class ConvGru {
 public:
  ConvGru(const Scope& scope, int in, int width)
      : update_(scope / "convz", in, width, padded(3)),
        reset_(scope / "convr", in, width, padded(3)),
        candidate_(scope / "convq", in, width, padded(3)) {}

  Tensor operator()(const Tensor& h, const Tensor& x) const {
    const int64_t width = h.size(3);
    const Cat both = cat({h, x});
    const Tensor z = sigmoid(update_.partial(both, width));
    const Tensor r = sigmoid(reset_.partial(both, width));
    const Tensor q = tanh(candidate_.partial(cat({r * h, x}), width));
    return lerp(h, q, z);
  }

  /// From a state of 0, only the weights that meet x count, and the reset gate does nothing.
  Tensor first_step(const Tensor& x) const {
    const int64_t width = x.size(3);
    const Tensor z = update_.partial(x, width, {.activation = Activation::sigmoid()}, width);
    return candidate_.partial(x, width, {.activation = Activation::tanh()}, width) * z;
  }

 private:
  Conv2d update_, reset_, candidate_;
};

}  // namespace rpknet

class Rpknet::Encoder {
 public:
  explicit Encoder(const Scope& scope)
      : stem_(scope / "stem.0", 3, 32, {.kernel = 7, .stride = 2, .padding = 3}),
        gru_(scope / "forward_gru", 192, 96),
        stage_(scope / "rec_stage", 96, 96, halving),
        down_(scope / "down_gru", 96, 96, halving),
        out_(scope / "out_1x1", 96, 192, padded(1)) {}

  /// Features at strides 32, 16 and 8.
  std::vector<Tensor> operator()(const Tensor& image, SlkNorm norm) const {
    Tensor h = gru_.first_step(norm(stem_(image)));
    Tensor x = stage_(h, 64, norm);
    std::vector<Tensor> features(levels);
    for (int level = levels - 1; level >= 0; --level) {
      h = down_.partial(h, x.size(3), {.activation = Activation::tanh()});
      h = gru_(h, x);
      x = stage_(h, 96, norm);
      features.at(level) = out_(x);
    }
    return features;
  }

 private:
  Conv2d stem_;
  rpknet::ConvGru gru_;
  SlkStage stage_;
  Conv2d down_;
  Conv2d out_;
};

class Rpknet::Update {
 public:
  explicit Update(const Scope& scope)
      : correlation1_(scope / "encoder.convc1", 81, 256, padded(1, rectified)),
        correlation2_(scope / "encoder.convc2", 256, 192, padded(3, rectified)),
        flow1_(scope / "encoder.convf1", 2, 128, padded(7, rectified)),
        flow2_(scope / "encoder.convf2", 128, 64, padded(3, rectified)),
        motion_(scope / "encoder.conv", 256, 126, padded(3, rectified)),
        grus_{SlkGru(scope / "gru_list.0", 256, 64), SlkGru(scope / "gru_list.1", 256, 64)},
        head1_(scope / "flow_head.conv1", 64, 256, padded(3, rectified)),
        head2_(scope / "flow_head.conv2", 256, 2, padded(3)),
        mask1_(scope / "mask.conv1", 64, 128, padded(3, rectified)),
        mask2_(scope / "mask.conv2", 128, 576, padded(1)) {}

  /// Advances the state and the flow, which is in cells of this level.
  void iterate(const Correlation& correlation, const Tensor& context, Tensor& h, Tensor& flow) const {
    flow = flow.detach();
    const Tensor both = Tensor::empty(h.shape().with_channels(256), h.stream(), h.dtype());
    correlation2_(correlation1_(correlation(flow)), {.into = both.channels(0, 192)});
    const Tensor rounded = to_activations(flow);
    flow2_(flow1_(rounded), {.into = both.channels(192, 256)});
    const Cat x = cat({context, motion_(both), rounded});
    for (const SlkGru& gru : grus_) h = gru(h, x);
    flow = head2_(head1_(h), {.residual = flow});
  }

  Tensor upsample(const Tensor& h, const Tensor& flow) const { return convex_upsample(flow, mask2_(mask1_(h))); }

 private:
  Conv2d correlation1_, correlation2_, flow1_, flow2_, motion_;
  std::array<SlkGru, 2> grus_;
  Conv2d head1_, head2_, mask1_, mask2_;
};

/// Mixes the coarser level's state with the one that this level's features give.
class Rpknet::LevelGate {
 public:
  explicit LevelGate(const Scope& scope)
      : join_(scope / "conv", 128, 64, padded(1, rectified)),
        conv1_(scope / "res.conv1", 64, 64, padded(3)),
        conv2_(scope / "res.conv2", 64, 64, padded(3)) {}

  Tensor operator()(const Tensor& coarser, const Tensor& fresh, SlkNorm norm) const {
    const Tensor carried = tanh(enlarge(coarser, 2));
    const Tensor t = join_(cat({carried, fresh}));
    return lerp(fresh, carried, sigmoid(t + norm(conv2_(relu(norm(conv1_(t)))))));
  }

 private:
  Conv2d join_, conv1_, conv2_;
};

Rpknet::Rpknet(const Stream& stream, std::optional<uint64_t> seed)
    : FlowModel(stream, seed, stride),
      encoder_(std::make_unique<Encoder>(root() / "fnet")),
      gate_(std::make_unique<LevelGate>(root() / "upnet_gate_layer")),
      update_(std::make_unique<Update>(root() / "update_block")) {}

Rpknet::~Rpknet() = default;

void Rpknet::read_config(const ModelSettings& settings) {
  FlowModel::read_config(settings);
  config_ = {.iterations = setting_number<int>(settings, "iters"),
             .norm_groups = setting_number<int>(settings, "norm-groups"),
             .correlation = correlation_mode(settings)};
}

std::vector<Tensor> Rpknet::features(const Frames& frames, const Padding& padding, Phase /*phase*/) const {
  return (*encoder_)(network_input(frames, {.reversed = true, .gain = 2, .offset = -1, .padding = padding}),
                     {config_.norm_groups});
}

FlowModel::Prediction Rpknet::decode(const Encoded& first, const Encoded& last, Phase phase,
                                     const Tensor& previous) const {
  const SlkNorm norm{config_.norm_groups};
  const std::vector<Tensor>& a = first.maps;
  const std::vector<Tensor>& b = last.maps;
  const int iterations = ceil_div(config_.iterations, levels);

  const Shape coarsest = a[0].shape().with_channels(2);
  if (previous.defined() && previous.shape() != coarsest) {
    fail("RPKNet cannot start a ", coarsest, " flow from a ", previous.shape(),
         " one. The frames of a sequence need one size.");
  }
  Tensor flow = previous.defined() ? carry_forward(previous) : zeros(coarsest, a[0].stream());
  Tensor h;
  Prediction prediction;
  for (int level = 0; level < levels; ++level) {
    const auto of_both = [&](int begin, int end) {
      return concat({a.at(level).channels(begin, end), b.at(level).channels(begin, end)});
    };
    const Correlation correlation(a.at(level).channels(0, 128), b.at(level).channels(0, 128), 4, config_.correlation);
    const Tensor context = relu(of_both(128, 160));
    const Tensor fresh = tanh(of_both(160, 192));
    h = level == 0 ? fresh : (*gate_)(h, fresh, norm);
    if (level > 0) flow = enlarge(flow.detach(), 2, 2);
    const bool finest = level == levels - 1;
    for (int i = 1; i <= iterations; ++i) {
      update_->iterate(correlation, context, h, flow);
      if (phase == Phase::inference && !(finest && i == iterations)) continue;
      const int cell = stride >> level;
      prediction.flows.push_back(
          unpad(finest ? update_->upsample(h, flow) : enlarge(flow, cell, static_cast<float>(cell)), first.padding));
    }
  }
  prediction.coarse = resize(flow.detach(), {.size = size_of(a[0]), .gain = 0.25F, .align_corners = true});
  return prediction;
}

}  // namespace kinet
