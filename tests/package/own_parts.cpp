// Registers a model, a loss and a data set without the commands, trains them in the folder argv[1], and embeds the
// result.
#include <kinet/registry.h>

#include <iostream>

namespace {

class Linear final : public kinet::FlowModel {
 public:
  Linear(const kinet::Stream& stream, std::optional<uint64_t> seed)
      : FlowModel(stream, seed, 1), conv_(root() / "conv", 6, 2, kinet::padded(3)) {}

 private:
  std::vector<kinet::Tensor> features(const kinet::Frames& frames, const kinet::Padding& padding,
                                      kinet::Phase /*phase*/) const override {
    return {kinet::network_input(frames, {.padding = padding})};
  }
  Prediction decode(const Encoded& first, const Encoded& last, kinet::Phase /*phase*/,
                    const kinet::Tensor& /*previous*/) const override {
    return {{conv_(kinet::cat({first.maps[0], last.maps[0]}), {.type = kinet::DType::float32})}, {}};
  }

  kinet::Conv2d conv_;
};

}  // namespace

int main(int /*argc*/, char** argv) try {
  const kinet::Size size{16, 16};
  const kinet::Image frame(size);
  kinet::register_model<Linear>({.name = "linear", .recipes = {{.name = "short", .steps = 2, .crop = size}}});
  kinet::register_loss({.name = "same-loss", .task = kinet::TaskKind::flow, .compute = &kinet::Model::loss});
  const auto open = [=](const kinet::DataSource&, kinet::Split) {
    return kinet::PairSet{.size = 8, .read = [=](int64_t, kinet::Random) {
                            return kinet::FlowPair{{frame, frame}, kinet::FlowField(size)};
                          }};
  };
  kinet::register_dataset<kinet::PairSet>({.name = "still", .open = open, .needs_root = false});

  const kinet::TrainSettings settings{.model = "linear",
                                      .out = argv[1],
                                      .model_settings = {{"same-loss", "true"}},
                                      .data = kinet::parse_mix("still", {})};
  const std::shared_ptr<kinet::Cluster> cluster = kinet::join_cluster(60);
  kinet::train(kinet::new_job(settings),
               kinet::place_replicas(settings, cluster ? cluster->place() : kinet::ProcessPlace()), {}, cluster);
  if (cluster) cluster->leave();
  return kinet::FlowEstimator(argv[1]).estimate(frame, frame).size == size ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
