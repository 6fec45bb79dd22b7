#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

/// Tells a run that has diverged from one that is only noisy, while its numbers are still finite. It may be wrong, so
/// it ends no run, and only decides which checkpoint is kept.
class DivergenceMonitor {
 public:
  /// `usual_loss` is that of the run so far, or 0.
  explicit DivergenceMonitor(double usual_loss)
      : usual_loss_(usual_loss), steps_(usual_loss > 0 ? 100 : 0), mean_(usual_loss) {}

  void note_loss(double loss);
  /// The highest that the running mean of the ordinary losses has been.
  double usual_loss() const { return usual_loss_; }
  /// How many of the latest losses, in a row, were far above that.
  int loss_spikes() const { return loss_spikes_; }

  /// How many times larger the weights are than at the last call, if no healthy run grows them so fast, and otherwise
  /// 0.
  double sudden_growth(const NamedTensors& weights, int64_t step);

 private:
  double usual_loss_;
  int64_t steps_;
  double mean_;
  int loss_spikes_ = 0;
  double size_ = 0;  // The root mean square that the weights may have had at `sized_step_`.
  int64_t sized_step_ = 0;
};

}  // namespace kinet
