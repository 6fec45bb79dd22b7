#pragma once

#include <kinet/models/model_info.h>

#include <functional>

namespace kinet {

/// A loss that can take the place of a model's own. Every model of its task gets a setting of its name, and `train` a
/// flag.
struct LossInfo {
  std::string name;
  TaskKind task;
  std::string help = {};  ///< For the flag.
  /// It may add to `model.loss(batch)`. `Model::loss` says what it must give.
  std::function<Losses(const Model& model, const NamedTensors& batch)> compute;
  /// The flag takes a number, which is `model.number(name)`. Otherwise it is a switch.
  bool weighted = false;
};

/// Call it before other threads use kinet. Throws if a model of the task has a setting of that name.
KINET_API void register_loss(LossInfo info);

/// The loss that the model's settings ask for, or else its own.
KINET_API Losses training_loss(const Model& model, const NamedTensors& batch);

/// If the settings that a user gave ask for a loss, adds that the others are off, whatever a recipe or the weights say.
/// Throws `UsageError` if they ask for two.
void switch_off_other_losses(const ModelInfo& model, ModelSettings& given);

}  // namespace kinet
