#include <kinet/core/base/error.h>
#include <kinet/inference/weights/own_model.h>

namespace kinet {

LoadReport load_weights(const Parameters& parameters, const Path& path, const LoadOptions& options) {
  NamedTensors state;
  for (const auto& [name, tensor] : read_tensor_file(path).tensors)
    state[name.starts_with(options.prefix) ? name.substr(options.prefix.size()) : name] = tensor;
  if (const std::string misfits = options.strict ? parameters.mismatch(state) : ""; !misfits.empty()) {
    fail(path.string(), " does not fit the model: ", misfits,
         ". Give .prefix if its names start with one, or .strict = false to load the rest.");
  }
  return parameters.load_what_fits(state);
}

}  // namespace kinet
