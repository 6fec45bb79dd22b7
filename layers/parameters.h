#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <optional>
#include <string>
#include <vector>

namespace kinet {

/// A parameter's first values: uniform in center ± spread.
struct Init {
  double center = 0;
  double spread = 0;
  /// If set, it gives each value instead, from the shape and the index in PyTorch's order.
  float (*pattern)(const Shape& shape, int64_t index) = nullptr;
};

struct Parameter {
  std::string name;
  Tensor value;
};

/// A view of a parameter, its gradient or its moments with the axes in PyTorch's order: weights of four axes are
/// [A, H, W, B] here and [A, B, H, W] in files.
KINET_API Tensor in_file_order(const Tensor& tensor);

/// Overwrites `destination` with a host tensor of any floating type whose axes are in PyTorch's order.
KINET_API void load_from_file_order(const Tensor& destination, const Tensor& stored);

/// A host tensor of uniform values that depend on the name and the seed alone.
KINET_API Tensor seeded_uniform(const std::string& name, const Shape& shape, Init init, uint64_t seed);

/// What did not fit when a model was loaded, by name.
struct LoadReport {
  std::vector<std::string> missing;     ///< The model has them, and keeps their values.
  std::vector<std::string> unexpected;  ///< Only the file has them.
  std::vector<std::string> mismatched;  ///< Each name is followed by the two shapes, or the type.
};

/// Where optimisers keep the parameters and their gradients.
struct ParameterBlocks;

/// A model's parameters, in the order in which its layers made them.
class KINET_API Parameters {
 public:
  /// Without a seed, values stay unset until `load`, and reading one throws.
  Parameters(Stream stream, std::optional<uint64_t> seed) : stream_(std::move(stream)), seed_(seed) {}
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  /// A new tensor that collects gradients.
  Tensor add(const std::string& name, const Shape& shape, Init init);
  /// A new tensor that is stored with the parameters but not optimised, such as a running mean.
  Tensor add_buffer(const std::string& name, const Shape& shape, Init init);

  const Stream& stream() const { return stream_; }
  const std::vector<Parameter>& list() const { return list_; }
  const std::vector<Parameter>& buffers() const { return buffers_; }
  /// The number of values in all the parameters.
  int64_t count() const;

  /// Host copies, as in a PyTorch `state_dict`.
  NamedTensors state() const;

  /// What is missing from `state`, extra, or of the wrong shape, in words. Empty if it fits.
  std::string mismatch(const NamedTensors& state) const;

  /// Takes every value or, if `state` does not fit, throws and takes none.
  void load(const NamedTensors& state) const;
  /// Takes the values that fit, as `load_state_dict` does with `strict=False`.
  LoadReport load_what_fits(const NamedTensors& state) const;

  /// Uses the memory of `other`, the parameters of a like model on the same device. Neither may change afterwards.
  void share(const Parameters& other) const;

  /// Freezes the parameter `scope` and all under it, or with false trains them again. "" means all.
  void freeze(const std::string& scope, bool frozen = true) const;
  /// The batch norms within `scope` keep their running statistics, and use them in training too.
  void freeze_statistics(const std::string& scope, bool frozen = true) const;
  /// Whether the batch norm of this name has its statistics frozen.
  std::shared_ptr<const bool> statistics_switch(const std::string& name) {
    return switches_[name] = std::make_shared<bool>();
  }
  /// The indices in `list()` of the parameters within `scope`. Throws if there are none.
  std::vector<size_t> within(const std::string& scope) const;

  std::weak_ptr<ParameterBlocks>& blocks() const { return blocks_; }

 private:
  Tensor make(const std::string& name, const Shape& shape, Init init) const;
  std::vector<Parameter> with_buffers() const;
  LoadReport compare(const NamedTensors& state) const;

  Stream stream_;
  std::optional<uint64_t> seed_;
  std::vector<Parameter> list_;
  std::vector<Parameter> buffers_;
  mutable std::weak_ptr<ParameterBlocks> blocks_;
  std::map<std::string, std::shared_ptr<bool>> switches_;
};

/// A place in the tree of names. Layers register parameters through it under the authors' names, so that the
/// authors' checkpoints load without a renaming table.
class KINET_API Scope {
 public:
  explicit Scope(Parameters& parameters) : parameters_(&parameters) {}

  Scope operator/(const std::string& part) const {
    Scope inner = *this;
    inner.name_ += name_.empty() ? part : "." + part;
    return inner;
  }

  const std::string& name() const { return name_; }
  std::shared_ptr<const bool> statistics_switch() const { return parameters_->statistics_switch(name_); }

  Tensor parameter(const std::string& name, const Shape& shape, Init init) const {
    return parameters_->add((*this / name).name_, shape, init);
  }

  Tensor buffer(const std::string& name, const Shape& shape, Init init) const {
    return parameters_->add_buffer((*this / name).name_, shape, init);
  }

 private:
  Parameters* parameters_;
  std::string name_;
};

}  // namespace kinet
