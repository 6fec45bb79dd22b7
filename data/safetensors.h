#pragma once

#include <kinet/core/tensor.h>
#include <kinet/data/file.h>

namespace kinet {

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// The tensors arrive on the host, in their stored types.
TensorFile read_safetensors(const Path& path);

/// The file appears whole or not at all. Equal contents give equal bytes.
void write_safetensors(const Path& path, const TensorFile& file);

}  // namespace kinet
