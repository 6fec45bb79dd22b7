#include <kinet/autograd/ops.h>
#include <kinet/bench/accuracy.h>
#include <kinet/train/recipes/recipes.h>

#include <algorithm>

namespace kinet::apps {
namespace {

// Raises PyTorch's first values to He's, for a model that has no better start of its own.
void keep_variance(NamedTensors& state) {
  for (auto& [name, tensor] : state) {
    if (tensor.rank() != 4 || tensor.size(1) == 1) continue;
    const float gain = mean(sum(tensor * tensor, {1, 2, 3})).item();  // He's is 2, and PyTorch's a third.
    tensor = std::sqrt(std::clamp(2 / gain, 1.0F, 6.0F)) * tensor;
  }
}

}  // namespace

std::unique_ptr<Model> Case::make_model(const Stream& stream) const {
  NamedTensors state = info.make(Device::cpu(), 1, settings)->parameters().state();
  auto* initialise = keep_variance;
  for (const Recipe& recipe : recipes_of(info)) {
    if (recipe.name == "synthetic" && recipe.initialise != nullptr) initialise = recipe.initialise;
  }
  initialise(state);
  std::unique_ptr<Model> model = info.make(stream, std::nullopt, settings);
  model->parameters().load(state);
  return model;
}

NamedTensors Case::make_batch(const Stream& stream) const {
  NamedTensors batch = info.example_batch(samples, size, stream);
  if (training) batch["step"] = zeros({}, stream);
  return batch;
}

Tensor Case::result(const Model& model, const NamedTensors& batch) const {
  const NoGrad unrecorded;
  return (training ? model.loss(batch).total : info.infer(model, batch)).copy_to(Device::cpu());
}

double Case::error_on(const Stream& stream, int threads) const {
  const auto result_on = [&](const Stream& on) { return result(*make_model(on), make_batch(on)); };
  const Tensor exact = result_on(Stream::create(Device::cpu(), {threads}));
  const Tensor gap = result_on(stream) - exact;
  const Tensor signal = training ? exact : exact - mean(exact);
  return std::sqrt(sum(gap * gap).item() / sum(signal * signal).item());
}

double error_limit(Precision precision) {
  return precision == Precision::fp32 ? 1e-3 : precision == Precision::bf16 ? 8e-2 : 1e-2;
}

}  // namespace kinet::apps
