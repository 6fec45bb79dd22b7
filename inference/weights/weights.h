#pragma once

#include <kinet/data/formats/tensors/tensor_file.h>
#include <kinet/models/catalogue.h>

namespace kinet {

class SharedModels;

/// The contents of a weights file, known to fit `model`.
struct Weights {
  const ModelInfo* model;
  NamedTensors state;
  ModelSettings settings;  ///< Those that the file stores, or that its shapes tell.
  Path path;
  std::vector<std::string> left_out;  ///< Parts of the file that kinet has no use for, such as 3D heads.
  ModelSettings trained_with = {};    ///< The settings of the loss, if the file notes them.

  std::shared_ptr<SharedModels> shared = nullptr;  ///< Set if the task classes are to share what they make from this.

  /// `given`, then the stored settings, then the usual ones.
  ModelSettings resolve(ModelSettings given) const;
  std::unique_ptr<Model> instantiate(const Stream& stream, const ModelSettings& given = {}) const;
  /// Throws, naming the file, if the model does something else.
  void require_task(TaskKind task) const;
  /// The same if `expected` names another model.
  void require_model(const std::string& expected) const;
  /// A sentence that names what was left out, or nothing.
  std::string notice() const;
};

/// `path`, or if that is a run's folder, its latest weights.
Path weights_file(const Path& path);

/// Reads a PyTorch checkpoint or a safetensors file under the authors' names, and recognises its model from the names
/// and shapes. If `expected` names a model, any other is an error.
Weights read_weights(const Path& path, const std::string& expected = "");

/// The same for a file's bytes. Errors call them `name`.
Weights decode_weights(std::string_view bytes, const Path& name);

/// The same for a file that has been read. Nothing if it fits no model. The file may be unwrapped.
std::optional<Weights> recognise_weights(TensorFile& file, const Path& path, const std::string& expected = "");

/// The same for fine-tuning: the tensors need not fit. Unless `model` is named, it is the one with the most of them.
/// Settings that depend on the shapes are left to the new run.
Weights read_partial_weights(const Path& path, const std::string& model = "");

/// Puts each tensor of `weights` that has the same name and shape into `state`. Returns lines that say which were
/// loaded, skipped and left fresh. Throws if none fits.
std::vector<std::string> load_partially(const Weights& weights, NamedTensors& state);

/// The tensors of a file without the words that wrappers put into their names, as `self.model = ...` puts "model." in
/// front. What lies outside that prefix is dropped, as are profilers' counters, and short names for both are returned.
std::vector<std::string> unwrap(NamedTensors& state);

/// Adds the model, the version of the format and the stored settings to the metadata.
void describe_weights(TensorFile& file, const std::string& model, const ModelSettings& settings);

/// Writes a file that PyTorch loads as the model's `state_dict`.
void write_weights(const Path& path, const std::string& model, const NamedTensors& state,
                   const ModelSettings& settings = {});

}  // namespace kinet
