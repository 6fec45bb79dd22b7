#include <kinet/autograd/tape.h>
#include <kinet/core/base/error.h>
#include <kinet/train/diagnosis.h>
#include <kinet/train/losses.h>

namespace kinet {
namespace {

// Throws `NonFinite`.
void examine(const Model& model, const NamedTensors& sample) {
  for (const auto& [name, tensor] : sample) {
    if (!all_finite(tensor)) fail<NonFinite>("its input '", name, "' is not finite");
  }
  for (const Parameter& parameter : model.parameters().list()) {
    if (!all_finite(parameter.value)) fail<NonFinite>("the weight ", parameter.name, " is not finite");
    zero_grad(parameter.value);
  }
  const DetectAnomalies watching;
  backward(training_loss(model, sample).total);
}

}  // namespace

NamedTensors sample_on(const Stream& stream, const TrainingJob& job, SampleKey key) {
  NamedTensors sample = draw_alone(job.mix, job.settings.seed, key);
  for (auto& [name, tensor] : sample) tensor = tensor.copy_to(stream);
  return sample;
}

std::string find_non_finite(const Model& model, const TrainingJob& job, const std::vector<SampleKey>& samples,
                            const std::function<void(NamedTensors& sample)>& complete) {
  for (const SampleKey& key : samples) {
    NamedTensors sample = sample_on(model.parameters().stream(), job, key);
    complete(sample);
    try {
      examine(model, sample);
    } catch (const NonFinite& found) {
      clear_tape();
      return text("On the sample ", job.mix.describe(key.index), ": ", found.what());
    }
  }
  return "";
}

}  // namespace kinet
