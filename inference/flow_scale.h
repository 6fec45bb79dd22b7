#pragma once

#include <kinet/inference/pixels/network_input.h>
#include <kinet/inference/running_model.h>
#include <kinet/models/flow_model.h>

// Optical flow at another size than the frames', and the choice of that size.
namespace kinet {

/// The flow between two batches of frames, refined if the model's settings ask for that.
FlowModel::Prediction predict_flow(const Model& model, const Tensor& first, const Tensor& last,
                                   const Tensor& previous = {});

Tensor scale_frames(Tensor frames, double scale);
/// A flow of any size as that of these frames, and refined in the same way.
Tensor enlarged_flow(const Model& model, const Tensor& first, const Tensor& last, const Tensor& flow);

/// The largest scale at which a network follows the motion of one pair. How far that is depends on the weights, so it
/// is found by trial. Each step waits for a GPU.
class FlowScaleChoice {
 public:
  /// Estimates the flow between small copies of two RGB frames. If they move little, that is all the work. If it
  /// may not `choose`, it only measures their levels.
  FlowScaleChoice(RunningModel& running, const Tensor& first, const Tensor& last, bool chooses);

  const ContrastStretch& levels() const { return levels_; }
  /// The best flow. `at_full_size` gives the network's own for the frames, with their `levels()` spread. It is not
  /// called if the network is lost at a smaller size already.
  Tensor choose(const std::function<Tensor()>& at_full_size);

  /// The kinds of work that it replays begin here.
  static constexpr int first_kind = 16;

 private:
  std::vector<float> on_host(const Tensor& numbers);

  RunningModel& running_;
  std::vector<std::pair<Tensor, Tensor>> pyramid_;  // From the full size down, by halves.
  ContrastStretch levels_;
  Tensor coarsest_;  // Undefined if the motion is short.
};

}  // namespace kinet
