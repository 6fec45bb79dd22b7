#pragma once

#include <kinet/models/model.h>

#include <functional>
#include <memory>

namespace kinet {

/// A published way to train a model.
struct Recipe {
  std::string name;
  int64_t epochs;
  int batch_size;  ///< Over all devices.
  int per_device;  ///< The share of it that the authors gave one GPU.
  Size crop;
  double learning_rate;
  double final_learning_rate;
  int64_t epochs_per_validation;
};

/// What the commands, the trainer and the tests know about a model. Adding one to `models()` adds it to all three.
struct ModelInfo {
  std::string name;
  int stride;                   ///< Training crops are multiples of it.
  std::vector<Recipe> recipes;  ///< The first is the default.
  std::function<std::unique_ptr<Model>(const Stream& stream, std::optional<uint64_t> seed)> make;
  /// A training batch of the right shapes, for planning and timing.
  std::function<NamedTensors(int samples, Size size, const Stream& stream)> example_batch;
  /// Inference on such a batch, of any size.
  std::function<Tensor(const Model& model, const NamedTensors& batch)> infer;
};

const std::vector<ModelInfo>& models();

/// Throws `UsageError`, listing the names, if there is no such model.
const ModelInfo& find_model(std::string_view name);

}  // namespace kinet
