// A program with kinet's commands, and with an interpolator, a loss and a data set of its own. Each also works with
// kinet's own parts:
//
//   tiny train --model tiny --data pans
//   tiny train --weights ifrnet-s --data pans --edge-loss 0.5
#include <kinet/commands.h>

using namespace kinet;  // NOLINT(google-build-using-namespace)

namespace {

/// Two convolutions predict the motion and a mask, which warp and blend the frames.
class Tiny final : public InterpolationModel {
 public:
  Tiny(const Stream& stream, std::optional<uint64_t> seed, const ModelSettings& settings)
      : InterpolationModel(stream, seed),
        hidden_(root() / "hidden", 6, setting_number<int>(settings, "width"), padded(5)),
        head_(root() / "head", setting_number<int>(settings, "width"), 3, padded(3)) {}

  Prediction decode(Encoded pair, const Tensor& time) const override {
    const Tensor t = time.reshape({time.size(0), 1, 1, 1});
    const Tensor motion = pair.maps[2].channels(0, 2);
    const Tensor to_first = -t * motion;
    const Tensor to_last = (1 - t) * motion;
    const Tensor mask = sigmoid(pair.maps[2].channels(2, 3));
    return {lerp(warp(pair.maps[1], to_last), warp(pair.maps[0], to_first), mask), concat({to_first, to_last}), mask};
  }

  Losses loss(const NamedTensors& batch) const override {
    const Tensor frame = interpolate(batch.at("first"), batch.at("last"), batch.at("time")).frame;
    return {charbonnier_loss(frame, batch.at("middle")), {}};
  }

 private:
  // It is small enough to work at the full size, whatever the scale.
  std::vector<Tensor> features(const Tensor& first, const Tensor& last, double /*scale*/) const override {
    const Tensor hidden = hidden_(concat_activations({first, last}), {.activation = Activation::gelu()});
    return {first, last, head_(hidden, {.type = DType::float32})};
  }

  Conv2d hidden_, head_;
};

// A file is recognised by its shapes, so they must tell a setting that changes them.
Adapted with_its_width(const NamedTensors& state) {
  const auto bias = state.find("hidden.bias");
  if (bias == state.end()) return {state};
  return {state, {{"width", text(bias->second.numel())}}};
}

// The frame's error, and that of its slope from left to right, which fades in over 100 steps.
Losses edge_loss(const Model& model, const NamedTensors& batch) {
  const Tensor frame =
      model.as_interpolation_model().interpolate(batch.at("first"), batch.at("last"), batch.at("time")).frame;
  const auto slope = [](const Tensor& x) { return x.slice(2, 1, x.size(2)) - x.slice(2, 0, x.size(2) - 1); };
  const Tensor weight = static_cast<float>(model.number("edge-loss")) * clamp(batch.at("step") / 100, 0, 1);
  const Tensor edges = l1_loss(slope(frame), slope(batch.at("middle")));
  return {charbonnier_loss(frame, batch.at("middle")) + weight * edges, {{"edges", edges}, {"edge_weight", weight}}};
}

// Waves that move one pixel to the left in each frame. Those for validation are others.
TripletSet open_pans(const DataSource& /*source*/, Split split) {
  const auto draw = [split](int64_t index, Random /*random*/) {
    Random random(split == Split::train ? "training pan" : "validation pan", index);
    const Tensor grid = pixel_grid(64, 66);
    const auto wave = [&] {
      const float across = random.uniform(0.3, 0.8);
      return 0.5F + 0.4F * sin(across * grid.channels(0, 1) + random.uniform(-0.5, 0.5) * grid.channels(1, 2));
    };
    const Tensor scene = concat({wave(), wave(), wave()});
    const auto frame = [&](int time) { return to_image(scene.slice(2, time, time + 64)); };
    return Triplet{{frame(0), frame(1), frame(2)}};
  };
  return {.size = split == Split::train ? 200 : 8, .read = draw};
}

}  // namespace

int main(int argc, char** argv) {
  return run_commands(argc, argv, [] {
    register_model<Tiny>(
        {.name = "tiny",
         .recipes = {{.name = "quick", .steps = 200, .crop = {32, 32}, .schedule = "cosine", .learning_rate = 3e-3}},
         .rules = {{.name = "width",
                    .scope = SettingScope::architecture,
                    .default_value = "16",
                    .high = 1024,
                    .help = "The channels of the hidden layer"}},
         .adapt = with_its_width});
    register_loss({.name = "edge-loss",
                   .task = TaskKind::interpolation,
                   .help = "Use the Charbonnier loss plus W times the error of the edges",
                   .compute = edge_loss,
                   .weighted = true});
    register_dataset<TripletSet>({.name = "pans", .open = open_pans, .validation = "val", .needs_root = false});
  });
}
