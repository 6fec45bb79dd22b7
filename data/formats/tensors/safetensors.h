#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/tensors/tensor_file.h>

namespace kinet {

KINET_API bool is_safetensors(std::string_view bytes);

/// Names stay exactly as they are stored.
KINET_API TensorFile read_safetensors(const Path& path);
KINET_API TensorFile decode_safetensors(std::string_view bytes);

/// The file appears whole or not at all. Equal contents give equal bytes.
KINET_API void write_safetensors(const Path& path, const TensorFile& file);

/// If a file's metadata has this key, writing sets it to the checksum of the tensors, and reading checks that.
constexpr const char* weights_checksum_key = "kinet.weights_checksum";

/// "crc32:" and the CRC-32 of `start`, and then of each tensor's name and bytes.
std::string checksum_of(const NamedTensors& tensors, std::string_view start = {});

}  // namespace kinet
