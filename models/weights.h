#pragma once

#include <kinet/data/file.h>
#include <kinet/models/registry.h>

namespace kinet {

/// The contents of a weights file, known to fit `model`.
struct Weights {
  const ModelInfo* model;
  NamedTensors state;
  ModelSettings settings;  ///< Those that the file stores.
  Path path;

  /// `given`, then the stored settings, then the usual ones.
  ModelSettings settle(ModelSettings given) const;
  std::unique_ptr<Model> instantiate(const Stream& stream, const ModelSettings& given = {}) const;
  /// Throws, naming the file, if the model does something else.
  void require_task(TaskKind task) const;
};

/// Reads a safetensors file under the authors' names, and recognises its model from the names and shapes.
/// If `expected` names a model, any other is an error.
Weights read_weights(const Path& path, const std::string& expected = "");

/// Writes a file that PyTorch loads as the model's `state_dict`.
void write_weights(const Path& path, const std::string& model, const NamedTensors& state,
                   const ModelSettings& settings = {});

}  // namespace kinet
