#pragma once

#include <kinet/core/base/api.h>
#include <kinet/train/optim/flat_parameters.h>

namespace kinet {

class MuonMatrices;

enum class OptimizerKind : uint8_t { adamw, adam, sgd, muon };

/// Reads "adamw", "adam", "sgd" or "muon".
KINET_API OptimizerKind parse_optimizer(std::string_view name);

/// The parameters called `scope`, or `scope.` and more.
struct ParameterGroup {
  std::string scope;
  double rate_factor = 1;  ///< Multiplies the learning rate.
  std::optional<double> weight_decay = {};
};

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::adamw;
  double momentum = 0.9;  ///< Adam's first beta, or the momentum of SGD and Muon.
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double max_norm = 0;  ///< Clips the norm of the whole gradient. 0 does not clip.
  /// For float16, which would lose small gradients: backward must start from `loss_gradient`, and the step divides by
  /// its scale again. A step whose gradients overflow is skipped, and halves the scale. 500 without one double it.
  bool scale_loss = false;
  /// A parameter follows the last group that it is in. Muon takes none.
  std::vector<ParameterGroup> groups = {};
  bool graphs = true;  ///< A GPU replays the step as a CUDA graph, from the third on.
  /// A step whose gradient is not finite changes nothing. Unless this is set or that step's `result` has been asked
  /// for, a later step throws `NonFinite`.
  bool skip_nonfinite = false;
};

/// What became of a step.
struct UpdateResult {
  double gradient_norm;     ///< Before clipping.
  bool skipped;             ///< The loss or a gradient was not finite, so nothing changed.
  double loss_scale = 1;    ///< What the loss was multiplied by, to keep small gradients in fp16.
  bool overflowed = false;  ///< It was skipped only because the scaled gradients overflowed, and the scale was lowered.
};

/// AdamW, Adam or SGD, with PyTorch's arithmetic. A parameter that no gradient reached is left as it is. Nothing here
/// waits for the device.
///
/// Muon (Jordan et al., 2024) is AdamW for vectors. A weight of more axes is taken as a matrix with a row for each
/// index of its first, and moves along its orthogonalised momentum, scaled to the size of AdamW's steps so that one
/// rate serves both.
class KINET_API Optimizer {
 public:
  Optimizer(const Parameters& parameters, const OptimizerOptions& options);

  const FlatParameters& flat() const { return flat_; }

  void zero_grad() const { flat_.zero_gradients(); }
  /// What to give `backward` as the gradient of `weight` times a loss. It includes the loss scale, if there is one.
  Tensor loss_gradient(const Tensor& loss, float weight = 1) const;
  void step(double learning_rate) const;

  /// The last step's outcome, on the device. `read_result` interprets a host copy of it.
  const Tensor& result() const;
  static UpdateResult read_result(const Tensor& host_copy);

  /// Host copies of each parameter's moments and count of updates, as PyTorch has them, the number of all updates, and
  /// any loss scale.
  NamedTensors state() const;
  void load(const NamedTensors& state) const;

 private:
  /// Calls `visit(name, view)` for each moment of each parameter.
  template <class Visit>
  void for_moments(const Visit& visit) const;

  /// The kernels of a step. They read all that changes from the device's memory, so a graph can replay them.
  void update() const;

  /// Throws for an earlier step that was skipped unseen. A GPU is not waited for, so it may report a step late.
  void report_skipped_steps() const;

  struct Steps;

  OptimizerOptions options_;
  FlatParameters flat_;
  Tensor owners_;
  Tensor first_moments_;
  Tensor second_moments_;
  Tensor counts_;  // A `kernels::UpdateCount` for each parameter.
  Tensor learning_rate_;
  // With groups: [groups + 1, parameters], 1 or 0. The last row has those of no group. Muon's one group is its
  // matrices.
  Tensor members_;
  Tensor plan_;
  std::shared_ptr<const MuonMatrices> matrices_;
  std::shared_ptr<Steps> steps_;
};

}  // namespace kinet
