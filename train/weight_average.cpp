#include <kinet/autograd/ops.h>
#include <kinet/train/weight_average.h>

#include <algorithm>

namespace kinet {

template <class Visit>
void WeightAverage::for_each_pair(const Visit& visit) const {
  const NoGrad unrecorded;
  visit(average_flat_.weights(), trained_flat_.weights());
  average_flat_.note_change();
  for (size_t i = 0; const Parameter& buffer : trained_.parameters().buffers())
    visit(average_->parameters().buffers().at(i++).value, buffer.value);
}

WeightAverage::WeightAverage(std::unique_ptr<Model> copy, const Model& trained, double decay,
                             const NamedTensors& stored)
    : average_(std::move(copy)),
      trained_(trained),
      average_flat_(average_->parameters()),
      trained_flat_(trained.parameters()),
      decay_(decay) {
  if (stored.empty()) {
    for_each_pair([](const Tensor& to, const Tensor& from) { assign(to, from); });
  } else {
    average_->parameters().load(stored);
  }
}

// The decay starts low, as in TensorFlow and torch_ema, or the first weights would linger in a short run.
void WeightAverage::update(int64_t steps) const {
  const double decay = std::min(decay_, static_cast<double>(1 + steps) / static_cast<double>(10 + steps));
  for_each_pair([&](const Tensor& to, const Tensor& from) { move_towards(to, from, static_cast<float>(1 - decay)); });
}

}  // namespace kinet
