// RAFT-small (Teed and Deng, ECCV 2020) as a program with all of kinet's commands. The layers have the names of the
// authors' tensors, so their raft-small.pth loads as it is. docs/own-network.md walks through this file.
#include <kinet/commands.h>

using namespace kinet;  // NOLINT(google-build-using-namespace)

namespace {

constexpr float rectified = 0;  // The leak of a ReLU.

/// A convolution of an encoder, with He's first weights, and with an instance norm behind it if `normalised`.
class EncoderConv {
 public:
  EncoderConv(const Scope& scope, int in, int out, int kernel, int stride, bool normalised)
      : conv_(scope, in, out,
              {.kernel = kernel,
               .stride = stride,
               .padding = kernel / 2,
               .first_weight = Init{.spread = std::sqrt(6.0 / out) / kernel}}),
        normalised_(normalised) {}

  Tensor operator()(const Tensor& x) const { return normalised_ ? instance_norm(conv_(x)) : conv_(x); }
  Tensor then_relu(const Tensor& x) const {
    return normalised_ ? relu((*this)(x)) : conv_(x, {.activation = Activation::relu()});
  }

 private:
  Conv2d conv_;
  bool normalised_;
};

class Bottleneck {
 public:
  Bottleneck(const Scope& scope, int in, int out, int stride, bool normalised)
      : conv1_(scope / "conv1", in, out / 4, 1, 1, normalised),
        conv2_(scope / "conv2", out / 4, out / 4, 3, stride, normalised),
        conv3_(scope / "conv3", out / 4, out, 1, 1, normalised) {
    if (stride > 1) downsample_.emplace(scope / "downsample.0", in, out, 1, stride, normalised);
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor y = conv3_.then_relu(conv2_.then_relu(conv1_.then_relu(x)));
    return relu((downsample_ ? (*downsample_)(x) : x) + y);
  }

 private:
  EncoderConv conv1_, conv2_, conv3_;
  std::optional<EncoderConv> downsample_;
};

/// From an image to features at an eighth of its size.
class Encoder {
 public:
  Encoder(const Scope& scope, int out, bool normalised)
      : stem_(scope / "conv1", 3, 32, 7, 2, normalised),
        blocks_{Bottleneck(scope / "layer1.0", 32, 32, 1, normalised),
                Bottleneck(scope / "layer1.1", 32, 32, 1, normalised),
                Bottleneck(scope / "layer2.0", 32, 64, 2, normalised),
                Bottleneck(scope / "layer2.1", 64, 64, 1, normalised),
                Bottleneck(scope / "layer3.0", 64, 96, 2, normalised),
                Bottleneck(scope / "layer3.1", 96, 96, 1, normalised)},
        head_(scope / "conv2", 96, out, 1, 1, false) {}

  Tensor operator()(const Tensor& image) const {
    Tensor x = stem_.then_relu(image);
    for (const Bottleneck& block : blocks_) x = block(x);
    return head_(x);
  }

 private:
  EncoderConv stem_;
  std::vector<Bottleneck> blocks_;
  EncoderConv head_;
};

/// One refinement: a GRU reads the correlations around the present flow, and its state corrects that flow.
class Update {
 public:
  explicit Update(const Scope& scope)
      : scores_(scope / "encoder.convc1", 196, 96, padded(1, rectified)),
        flow1_(scope / "encoder.convf1", 2, 64, padded(7, rectified)),
        flow2_(scope / "encoder.convf2", 64, 32, padded(3, rectified)),
        motion_(scope / "encoder.conv", 128, 80, padded(3, rectified)),
        update_(scope / "gru.convz", 242, 96, padded(3)),
        reset_(scope / "gru.convr", 242, 96, padded(3)),
        candidate_(scope / "gru.convq", 242, 96, padded(3)),
        head1_(scope / "flow_head.conv1", 96, 128, padded(3, rectified)),
        head2_(scope / "flow_head.conv2", 128, 2, padded(3)) {}

  void operator()(const Correlation& correlation, const Tensor& context, Tensor& h, Tensor& flow) const {
    flow = flow.detach();
    const Tensor rounded = to_activations(flow);  // The flow itself stays in float32 in every precision.
    const Tensor motion = motion_(cat({scores_(correlation(flow)), flow2_(flow1_(rounded))}));
    const Cat both = cat({h, context, motion, rounded});
    const Tensor z = update_(both, {.activation = Activation::sigmoid()});
    const Tensor r = reset_(both, {.activation = Activation::sigmoid()});
    const Tensor q = candidate_(cat({r * h, context, motion, rounded}), {.activation = Activation::tanh()});
    h = lerp(h, q, z);
    flow = head2_(head1_(h), {.residual = flow});
  }

 private:
  Conv2d scores_, flow1_, flow2_, motion_, update_, reset_, candidate_, head1_, head2_;
};

/// `FlowModel` pads the frames, and has RAFT's loss.
class RaftSmall final : public FlowModel {
 public:
  RaftSmall(const Stream& stream, std::optional<uint64_t> seed)
      : FlowModel(stream, seed, 8),
        features_(root() / "fnet", 128, true),
        context_(root() / "cnet", 160, false),
        update_(root() / "update_block") {}

  bool has_warm_start() const override { return true; }

 private:
  // Once for each frame. Only a pair's first frame needs a context, so the image is kept for that.
  std::vector<Tensor> features(const Frames& frames, const Padding& padding, Phase /*phase*/) const override {
    const Tensor image = network_input(frames, {.gain = 2, .offset = -1, .padding = padding});
    return {features_(image), image};
  }

  Prediction decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& previous) const override {
    const Correlation correlation(first.maps[0], last.maps[0], 3, correlation_mode(settings()), 4);
    const Tensor start = context_(first.maps[1]);
    const Tensor context = relu(start.channels(96, 160));
    Tensor h = tanh(start.channels(0, 96));
    Tensor flow = previous.defined() ? carry_forward(previous) : zeros(h.shape().with_channels(2), h.stream());
    std::vector<Tensor> flows;
    for (auto left = static_cast<int>(number("iters")); left > 0; --left) {
      update_(correlation, context, h, flow);
      if (phase == Phase::training || left == 1)
        flows.push_back(unpad(resize(flow, {.scale = 8, .gain = 8, .align_corners = true}), first.padding));
    }
    return {flows, flow};
  }

  Encoder features_, context_;
  Update update_;
};

// A stage of the authors' training. Their batches are for two GPUs.
Recipe stage(const char* name, const char* data, int64_t steps, int batch, Size crop, double rate, double decay,
             const char* gamma) {
  return {.name = name,
          .data = data,
          .steps = steps,
          .batch_size = batch,
          .per_device = batch / 2,
          .crop = crop,
          .schedule = "one-cycle",
          .learning_rate = rate,
          .weight_decay = decay,
          .clip = 1,
          .steps_per_validation = 5000,
          .augmentation = "raft",
          .settings = {{"gamma", gamma}}};
}

}  // namespace

int main(int argc, char** argv) {
  return run_commands(argc, argv, [] {
    register_model<RaftSmall>(
        {.name = "raft-small",
         .stride = 8,
         .recipes = {stage("chairs", "chairs-train", 100000, 10, {496, 368}, 4e-4, 1e-4, "0.8"),
                     stage("things", "things-train", 100000, 6, {720, 400}, 1.25e-4, 1e-4, "0.8"),
                     stage("sintel", "100*sintel+200*kitti-2015+5*hd1k+things-train-clean", 100000, 6, {768, 368},
                           1.25e-4, 1e-5, "0.85"),
                     stage("kitti", "kitti-2015", 50000, 6, {960, 288}, 1e-4, 1e-5, "0.85")},
         .rules = {{.name = "iters", .default_value = "12", .high = 999, .help = "Refinement iterations"},
                   correlation_rule()},
         .encoder = "fnet"});
  });
}
