#pragma once

#include <kinet/layers/parameters.h>

namespace kinet {

/// A training loss and the named terms that are logged beside it. Each is a mean over the batch's samples.
struct Losses {
  Tensor total;
  NamedTensors terms;
};

/// A network as the trainer sees it. A batch holds tensors whose first axis counts samples.
class Model {
 public:
  virtual ~Model() = default;

  const Parameters& parameters() const { return parameters_; }

  virtual Losses loss(const NamedTensors& batch) const = 0;

 protected:
  /// Without a seed, the parameters stay unset until they are loaded.
  Model(const Stream& stream, std::optional<uint64_t> seed) : parameters_(stream, seed) {}

  Scope root() { return Scope(parameters_); }

 private:
  Parameters parameters_;
};

}  // namespace kinet
