// Trains a small denoiser of one's own, with an op and a data set of one's own, by kinet's trainer.
#include <kinet/runtime.h>

#include <iostream>

namespace {

using kinet::Tensor;

// x sigmoid(x). Its gradient is computed from the input, so nothing in between is kept.
Tensor swish(const Tensor& x) {
  return kinet::custom_op(
      "swish", {x}, [](const std::vector<Tensor>& in) { return in[0] * sigmoid(in[0]); },
      [](const kinet::CustomContext& op) {
        const Tensor gate = sigmoid(op.input(0));
        return std::vector{op.d_output() * gate * (1 + op.input(0) * (1 - gate))};
      });
}

class Denoiser final : public kinet::Model {
 public:
  Denoiser(const kinet::Stream& stream, std::optional<uint64_t> seed) : Model(stream, seed) {}

  Tensor operator()(const Tensor& noisy) const { return out_(swish(in_(noisy))); }
  kinet::Losses loss(const kinet::NamedTensors& batch) const override {
    return {charbonnier_loss((*this)(batch.at("noisy")), batch.at("clean"))};
  }

 private:
  kinet::Conv2d in_{root() / "in", 1, 8, kinet::padded(3)};
  kinet::Conv2d out_{root() / "out", 8, 1, kinet::padded(3)};
};

class NoisyRamps final : public kinet::Dataset {
 public:
  int64_t size() const override { return 1000; }
  kinet::SampleShapes shapes() const override { return {{"clean", {8, 8, 1}}, {"noisy", {8, 8, 1}}}; }
  std::string describe(int64_t index) const override { return kinet::text("ramp ", index); }

  void draw(int64_t /*index*/, kinet::Random random, const kinet::SampleBuffers& out) const override {
    const float start = random.uniform(-1, 1);
    const float slope = random.uniform(-0.1, 0.1);
    for (int i = 0; i < 64; ++i) {
      out.at("clean")[i] = start + slope * static_cast<float>(i % 8);
      out.at("noisy")[i] = out.at("clean")[i] + 0.2F * random.normal();
    }
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: custom_op RUN_FOLDER\n";
    return 2;
  }
  const Tensor x = Tensor::from(std::vector<float>{-2, -0.5, 0, 1, 3}, {5});
  kinet::check_gradients([&] { return swish(x); }, {x});

  kinet::OwnParts own{
      .model = [](const kinet::Stream& stream, auto seed) { return std::make_unique<Denoiser>(stream, seed); }};
  own.data.add(std::make_shared<NoisyRamps>());
  const kinet::TrainSettings settings{.model = "denoiser", .out = argv[1], .steps = 100, .lr = 0.01, .log_every = 25};
  const kinet::TrainResult result = train(new_job(settings, own), {.progress = [](const kinet::TrainProgress& now) {
                                            if (now.logged)
                                              std::cout << "step " << now.step << ": loss " << now.loss << '\n';
                                          }});

  const Denoiser trained(kinet::Device::cpu(), std::nullopt);
  trained.parameters().load(kinet::read_tensor_file(result.folder / "weights.safetensors").tensors);
  const kinet::NoGrad unrecorded;
  std::cout << "A flat 0.5 becomes " << mean(trained(kinet::full({1, 8, 8, 1}, 0.5F))).item() << '\n';
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
