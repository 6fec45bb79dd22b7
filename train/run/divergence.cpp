#include <kinet/train/run/divergence.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace kinet {
namespace {

constexpr double spike_factor = 100;
constexpr int64_t settling_steps = 3;  // One lucky batch at the start must not set the level.
constexpr double growth_per_step = 1.01;
constexpr double sudden_factor = 10;

// Running variances are left out, since they follow the data.
double root_mean_square(const NamedTensors& weights) {
  double squares = 0;
  double count = 0;
  for (const auto& [name, tensor] : weights) {
    if (name.find("running_") != std::string::npos) continue;
    const std::vector<float> values = tensor.to_vector();
    squares += std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), [](double x) { return x * x; });
    count += static_cast<double>(tensor.numel());
  }
  return std::sqrt(squares / std::max(count, 1.0));
}

}  // namespace

void DivergenceMonitor::note_loss(double loss) {
  if (!std::isfinite(loss)) return;
  const double limit = usual_loss_ * (steps_ < settling_steps ? spike_factor * spike_factor : spike_factor);
  loss_spikes_ = usual_loss_ > 0 && loss > limit ? loss_spikes_ + 1 : 0;
  if (loss_spikes_ > 0) return;
  mean_ += (std::abs(loss) - mean_) / static_cast<double>(std::min<int64_t>(++steps_, 100));
  usual_loss_ = std::max(usual_loss_, mean_);
}

double DivergenceMonitor::sudden_growth(const NamedTensors& weights, int64_t step) {
  const double size = root_mean_square(weights);
  const double allowed = size_ > 0 ? size_ * std::pow(growth_per_step, step - sized_step_) : size;
  // However long ago the last call was, a network of ours has no use for weights that are a thousand times as large.
  if (size_ > 0 && size > std::min(sudden_factor * allowed, 1000 * size_)) return size / size_;
  size_ = std::min(size, allowed);
  sized_step_ = step;
  return 0;
}

}  // namespace kinet
