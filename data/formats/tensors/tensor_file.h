#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>
#include <kinet/data/files/file.h>

namespace kinet {

struct TensorFile {
  NamedTensors tensors;  ///< On the host, in their stored types.
  /// From PyTorch, the plain values beside the weights, such as "epoch" and "hyper_parameters.args.lr".
  std::map<std::string, std::string> metadata;
  std::string key = {};  ///< From PyTorch, the entry that the weights lie under, such as "state_dict".
};

enum class Contents : uint8_t {
  weights,
  optimizer  ///< Of a PyTorch checkpoint, as NAME.exp_avg and so on.
};

/// Reads safetensors or a PyTorch checkpoint, told apart by content. Nothing in the file is ever run. The prefixes that
/// `DistributedDataParallel` and `torch.compile` put before every name are dropped.
KINET_API TensorFile read_tensor_file(const Path& path, Contents contents = Contents::weights);

/// `read_tensor_file` from memory. Its errors do not name a file.
KINET_API TensorFile decode_tensor_file(std::string_view bytes, Contents contents = Contents::weights);

}  // namespace kinet
